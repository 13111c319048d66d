package ignition

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/unitfile"
)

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
