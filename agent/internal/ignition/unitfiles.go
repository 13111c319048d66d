package ignition

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/muster/muster/agent/internal/ignition/tree"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/unitfile"
)

// unitName is prefix@instance.kind, or prefix.kind.
type unitName struct {
	prefix, instance, kind string
	templated              bool
}

func parseUnitName(name string) unitName {
	n := unitName{kind: path.Ext(name)}
	n.prefix, n.instance, n.templated = strings.Cut(strings.TrimSuffix(name, n.kind), "@")
	return n
}

// with returns the name of another instance; with "", of the template.
func (n unitName) with(instance string) string {
	if !n.templated {
		return n.prefix + n.kind
	}
	return n.prefix + "@" + instance + n.kind
}

// expand fills in the specifiers that depend on the unit's name alone.
func expand(word string, name unitName) string {
	return unitfile.Expand(word, name.with(name.instance))
}

// unitFiles reads the files of units as they stand in the staged tree.
type unitFiles struct{ tree *tree.Tree }

// unalias returns the unit that a name stands for, in the staged tree.
func (u unitFiles) unalias(name string) string {
	return units.Unalias(name, func(file string) string {
		resolved, err := u.tree.Follow(file)
		if err != nil || resolved == maskTarget {
			return resolved
		}
		if node, err := u.tree.Stat(resolved); err != nil || node.Kind == tree.Absent {
			return ""
		}
		return resolved
	})
}

// find returns the path of a unit's file or its template's, maskTarget if it is masked, or "".
func (u unitFiles) find(name unitName) (string, error) {
	for _, candidate := range slices.Compact([]string{name.with(name.instance), name.with("")}) {
		for _, dir := range unitfile.Dirs {
			file := dir + "/" + candidate
			resolved, err := u.tree.Follow(file)
			if err != nil || resolved == maskTarget {
				return resolved, err
			}
			if node, err := u.tree.Stat(resolved); err != nil || node.Kind != tree.Absent {
				return file, err
			}
		}
	}
	return "", nil
}

// withDropIns returns a unit's file and then its drop-ins, in systemd's order.
func (u unitFiles) withDropIns(name unitName, file string) ([]string, error) {
	dropins := map[string]string{}
	for _, candidate := range []string{name.with(name.instance), name.with("")} {
		for _, dir := range unitfile.Dirs {
			dir, err := u.tree.Follow(dir + "/" + candidate + ".d")
			if err != nil {
				return nil, err
			}
			paths, err := u.tree.List(dir)
			if err != nil {
				return nil, err
			}
			for _, found := range paths {
				if base := path.Base(found); path.Ext(base) == ".conf" {
					dropins[base] = cmp.Or(dropins[base], found)
				}
			}
		}
	}
	files := []string{file}
	for _, base := range slices.Sorted(maps.Keys(dropins)) {
		files = append(files, dropins[base])
	}
	return files, nil
}

// readInstall returns the words of each [Install] key, drop-ins included.
func (u unitFiles) readInstall(name unitName, file string) (map[string][]string, error) {
	files, err := u.withDropIns(name, file)
	if err != nil {
		return nil, err
	}
	install := map[string][]string{}
	for _, file := range files {
		data, err := u.tree.ReadFollowing(file)
		if err != nil {
			return nil, err
		}
		options, err := unit.DeserializeOptions(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("%s is not in the syntax of a systemd unit", file) // The parser's message quotes it.
		}
		for _, option := range options {
			if option.Section != "Install" {
				continue
			}
			words := strings.Fields(strings.ReplaceAll(option.Value, "\\\n", " "))
			if len(words) == 0 || option.Name == "DefaultInstance" {
				delete(install, option.Name)
			}
			install[option.Name] = append(install[option.Name], words...)
		}
	}
	return install, nil
}

// at resolves a path below the unit directory, and returns what is there.
func (u unitFiles) at(relative string) (string, tree.Node, error) {
	name, err := u.tree.Resolve(path.Join(ignconfig.UnitDir, relative))
	if err != nil {
		return "", tree.Node{}, err
	}
	node, err := u.tree.Stat(name)
	return name, node, err
}

// inputs returns the resolved paths that a unit or its environment files name. What cannot be read names none.
func (u unitFiles) inputs(name unitName, paths map[string]owned) map[string]bool {
	file, err := u.find(name)
	if err != nil || file == "" || file == maskTarget {
		return nil
	}
	var contents [][]byte
	files, _ := u.withDropIns(name, file)
	for _, file := range files {
		data, _ := u.tree.ReadFollowing(file)
		contents = append(contents, data)
	}
	var names []string
	for resolved, entry := range paths {
		names = append(names, resolved, entry.As)
	}
	resolve := func(word string) (files, links []string) {
		for _, named := range matches(word, paths) {
			link, _ := u.tree.Resolve(named)
			target, _ := u.tree.Follow(named)
			files, links = append(files, target), append(links, link)
		}
		return files, links
	}
	read := func(file string) []byte {
		data, _ := u.tree.Read(file)
		return data
	}
	return unitfile.NewReader(slices.Values(names), resolve, read).Inputs(name.with(name.instance), contents)
}

// matches returns a word as it is and, if it has wildcards, the paths of the ledger that it stands for.
func matches(word string, paths map[string]owned) []string {
	names := []string{word}
	if !strings.ContainsAny(word, "*?[") {
		return names
	}
	for name, entry := range paths {
		if match, _ := path.Match(word, entry.As); match {
			names = append(names, name)
		}
	}
	return names
}
