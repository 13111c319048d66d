package ignition

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/unitfile"
)

// inputs returns the resolved paths that a unit or its environment files name. What cannot be read names none.
func (p *plan) inputs(name unitName) map[string]bool {
	file, err := p.findUnit(name)
	if err != nil || file == "" || file == maskTarget {
		return nil
	}
	var contents [][]byte
	files, _ := p.unitFiles(name, file)
	for _, file := range files {
		data, _ := p.tree.ReadFollowing(file)
		contents = append(contents, data)
	}
	var owned []string
	for resolved, entry := range p.ledger.Owned {
		owned = append(owned, resolved, entry.As)
	}
	read := func(file string) []byte {
		data, _ := p.tree.Read(file)
		return data
	}
	return unitfile.NewReader(slices.Values(owned), p.resolveWord, read).Inputs(name.with(name.instance), contents)
}

func (p *plan) resolveWord(word string) (files, links []string) {
	for _, named := range p.matches(word) {
		link, _ := p.tree.Resolve(named)
		target, _ := p.tree.Follow(named)
		files, links = append(files, target), append(links, link)
	}
	return files, links
}

// matches returns a word as it is and, if it has wildcards, the paths of the ledger that it stands for.
func (p *plan) matches(word string) []string {
	names := []string{word}
	if !strings.ContainsAny(word, "*?[") {
		return names
	}
	for name, entry := range p.ledger.Owned {
		if match, _ := path.Match(word, entry.As); match {
			names = append(names, name)
		}
	}
	return names
}
