// Docgen writes the cluster file's schema and the generated parts of the reference pages. "make docs" runs it at the top of
// the repository, with the paths of muster and muster-agent. With -check it writes nothing, and fails if a file is stale.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"

	"github.com/muster/muster/internal/cluster"
)

func main() {
	check := flag.Bool("check", false, "fail if a file is stale, and write nothing")
	flag.Parse()
	log.SetFlags(0)
	spec, err := readKeys(reflect.TypeFor[cluster.Spec](), "internal/cluster", "internal/setting")
	if err != nil {
		log.Fatal(err)
	}
	err = errors.Join(
		keepCurrent("docs/cluster.schema.json", !*check, func(string) (string, error) { return clusterSchema(spec) }),
		keepCurrent("docs/cluster-file.md", !*check, func(page string) (string, error) {
			return withParts(page, keyTables(spec, partNames(page)))
		}),
		keepCurrent("docs/commands.md", !*check, func(page string) (string, error) { return withCommands(page, flag.Args()) }),
	)
	if err != nil {
		log.Fatal(err)
	}
}

// withCommands returns the page with each program's own account of its commands.
func withCommands(page string, programs []string) (string, error) {
	parts := map[string]string{}
	for _, program := range programs {
		command := exec.CommandContext(context.Background(), program, "man", "--markdown")
		command.Env = []string{} // some flags take their defaults from the environment
		output, err := command.Output()
		if err != nil {
			return "", err
		}
		parts[filepath.Base(program)] = string(output)
	}
	return withParts(page, parts)
}

// part matches a generated part of a page. All that is outside such parts is written by hand, and kept.
var part = regexp.MustCompile(`(?s)(<!-- make docs: (\S+) -->\n).*?(<!-- end -->)`)

func partNames(page string) []string {
	var names []string
	for _, match := range part.FindAllStringSubmatch(page, -1) {
		names = append(names, match[2])
	}
	return names
}

// withParts returns the page with new text in each of its generated parts.
func withParts(page string, texts map[string]string) (string, error) {
	if marked, made := slices.Sorted(slices.Values(partNames(page))), slices.Sorted(maps.Keys(texts)); !slices.Equal(marked, made) {
		return "", fmt.Errorf("its <!-- make docs: NAME --> marks are %q, and the code gives %q", marked, made)
	}
	return part.ReplaceAllStringFunc(page, func(old string) string {
		match := part.FindStringSubmatch(old)
		return match[1] + "\n" + texts[match[2]] + "\n" + match[3]
	}), nil
}

// keepCurrent fails unless the file is what render makes of it, or with write makes it so.
func keepCurrent(path string, write bool, render func(old string) (string, error)) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	want, err := render(string(old))
	switch {
	case err != nil:
		return fmt.Errorf("cannot make %s: %w", filepath.Base(path), err)
	case want == string(old):
		return nil
	case !write:
		return fmt.Errorf("%s is stale: run make docs", filepath.Base(path))
	}
	return os.WriteFile(path, []byte(want), 0o644)
}
