package specfile

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Each recipe is a cluster file that lacks only what depends on the provider. That is in a directory of the recipe's name or,
// for a recipe that has none, in recipes/providers.
//
//go:embed recipes
var recipes embed.FS

// Recipes returns the names of the recipes, in order.
func Recipes() []string {
	names, _ := fs.Glob(recipes, "recipes/*.yaml") // fails only for a bad pattern
	for i, file := range names {
		names[i] = strings.TrimSuffix(path.Base(file), ".yaml")
	}
	return names
}

// Recipe returns a commented cluster file that runs a service. It is valid but for its placeholders, and names no other file.
func Recipe(recipe, provider, name string) ([]byte, error) {
	service, err := recipes.ReadFile("recipes/" + recipe + ".yaml")
	if err != nil || strings.Contains(recipe, "/") {
		return nil, fmt.Errorf("there is no recipe %q: choose one of %s", recipe, strings.Join(Recipes(), ", "))
	}
	if provider == "process" {
		return nil, errors.New("cannot run a recipe on process nodes, which install no package and start no unit: choose openstack or docker")
	}
	directory := "recipes/" + recipe
	if _, err := recipes.ReadDir(directory); err != nil {
		directory = "recipes/providers"
	}
	servers, err := recipes.ReadFile(directory + "/" + provider + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("cannot write a recipe for provider %q: choose openstack or docker", provider)
	}
	return withName(bytes.Replace(service, []byte(nameLine), slices.Concat([]byte(nameLine+"\n"), servers), 1), name)
}
