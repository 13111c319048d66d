package specfile

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"strconv"

	"github.com/muster/muster/internal/cluster"
)

//go:embed templates
var templates embed.FS

// Template returns a commented cluster file for a provider. It is valid but for its placeholders, and names no other file.
func Template(provider, name string) ([]byte, error) {
	template, err := templates.ReadFile("templates/" + provider + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("cannot write a cluster file for provider %q: choose openstack, docker or process", provider)
	}
	return withName(template, name)
}

// nameLine is in each template and recipe.
const nameLine = "\nname: demo\n"

// withName gives the cluster of a template or a recipe its name.
func withName(template []byte, name string) ([]byte, error) {
	named := func(value string) []byte {
		return bytes.Replace(template, []byte(nameLine), []byte("\nname: "+value+"\n"), 1)
	}
	// In quotes, the name is judged as a name and never as YAML.
	quoted := named(strconv.QuoteToASCII(name))
	if mistake := firstMistake(quoted); mistake != "" {
		return nil, fmt.Errorf("cannot use that name for the cluster: %s", mistake)
	}
	if firstMistake(named(name)) != "" {
		return quoted, nil // a cluster named null needs its quotes
	}
	return named(name), nil
}

// firstMistake passes over the template's own placeholders, and returns "" if nothing else is wrong.
func firstMistake(file []byte) string {
	_, err := cluster.Parse("", file)
	if mistakes, found := errors.AsType[*cluster.Error](err); found {
		for _, p := range mistakes.Problems {
			if !p.IsPlaceholder() || p.Path == "name" {
				return p.Message
			}
		}
	}
	return ""
}
