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

var unitDirs = units.Dirs

// dependencyDirs gives the ending of the directory that each [Install] key puts a link in.
var dependencyDirs = map[string]string{"WantedBy": ".wants", "RequiredBy": ".requires", "UpheldBy": ".upholds"}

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

// setEnabled stages what "systemctl --root enable" or "disable" would do. seen stops a circle of Also= lines.
func (p *plan) setEnabled(full string, enable bool, seen map[string]bool) error {
	full = p.unalias(full)
	if seen[full] || slices.Contains(p.ExcludeUnits, full) {
		return nil
	}
	seen[full] = true
	name := parseUnitName(full)
	file, err := p.findUnit(name)
	if err != nil {
		return err
	}
	install := map[string][]string{}
	if file != "" && file != maskTarget {
		if install, err = p.readInstall(name, file); err != nil {
			return err
		}
	}
	switch {
	case !enable:
		err = p.unlinkUnit(name, file)
	case file == "":
		p.note("did not enable %s: the root has no such unit file", full)
	case file == maskTarget:
		p.note("did not enable %s: it is masked", full)
	default:
		err = p.linkUnit(name, file, install)
	}
	for _, other := range install["Also"] {
		err = cmp.Or(err, p.setEnabled(expand(other, name), enable, seen))
	}
	return err
}

// unalias returns the unit that a name stands for, in the staged tree.
func (p *plan) unalias(name string) string {
	return units.Unalias(name, func(file string) string {
		resolved, err := p.tree.Follow(file)
		if err != nil || resolved == maskTarget {
			return resolved
		}
		if node, err := p.tree.Stat(resolved); err != nil || node.Kind == tree.Absent {
			return ""
		}
		return resolved
	})
}

// findUnit returns the path of a unit's file or its template's, maskTarget if it is masked, or "".
func (p *plan) findUnit(name unitName) (string, error) {
	for _, candidate := range slices.Compact([]string{name.with(name.instance), name.with("")}) {
		for _, dir := range unitDirs {
			file := dir + "/" + candidate
			resolved, err := p.tree.Follow(file)
			if err != nil || resolved == maskTarget {
				return resolved, err
			}
			if node, err := p.tree.Stat(resolved); err != nil || node.Kind != tree.Absent {
				return file, err
			}
		}
	}
	return "", nil
}

// unitFiles returns a unit's file and then its drop-ins, in systemd's order.
func (p *plan) unitFiles(name unitName, file string) ([]string, error) {
	dropins := map[string]string{}
	for _, candidate := range []string{name.with(name.instance), name.with("")} {
		for _, dir := range unitDirs {
			dir, err := p.tree.Follow(dir + "/" + candidate + ".d")
			if err != nil {
				return nil, err
			}
			paths, err := p.tree.List(dir)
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
func (p *plan) readInstall(name unitName, file string) (map[string][]string, error) {
	files, err := p.unitFiles(name, file)
	if err != nil {
		return nil, err
	}
	install := map[string][]string{}
	for _, file := range files {
		data, err := p.tree.ReadFollowing(file)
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

func (p *plan) linkUnit(name unitName, file string, install map[string][]string) error {
	var links []string
	for _, alias := range install["Alias"] {
		other := parseUnitName(expand(alias, name))
		links = append(links, other.with(cmp.Or(other.instance, name.instance)))
	}
	if defaults := install["DefaultInstance"]; name.templated && name.instance == "" && len(defaults) > 0 {
		name.instance = defaults[0]
	}
	full := name.with(name.instance)
	for _, key := range slices.Sorted(maps.Keys(dependencyDirs)) {
		for _, target := range install[key] {
			// A template without an instance can only be wanted by another template.
			if target = expand(target, name); !name.templated || name.instance != "" || parseUnitName(target).templated {
				links = append(links, target+dependencyDirs[key]+"/"+full)
			}
		}
	}
	if len(links)+len(install["Also"]) == 0 {
		p.note("did not enable %s: its [Install] section asks for no link", full)
	}
	for _, link := range links {
		if strings.Count(strings.TrimSuffix(link, "/"+full), "/") > 0 || strings.Contains(link, "%") || path.Ext(link) != name.kind {
			return fmt.Errorf("its [Install] section asks for the link %s, which muster cannot make", link)
		}
		at, old, err := p.unitPath(link)
		switch {
		case err != nil:
			return err
		case link == full && old.Kind != tree.Absent, old.Kind == tree.Symlink && path.Base(old.Target) == path.Base(file):
			continue
		case old.Kind != tree.Absent && (old.Kind != tree.Symlink || !strings.Contains(link, "/")):
			return fmt.Errorf("cannot enable it: a %s is at %s already", old.Kind, at)
		}
		if err := p.tree.Put(at, tree.Node{Kind: tree.Symlink, Target: file, Owner: anyOwner}); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) unlinkUnit(name unitName, file string) error {
	links, err := p.unitLinks(name, file)
	for _, link := range links {
		err = cmp.Or(err, p.tree.Put(link, tree.Node{}))
	}
	return err
}

// unitLinks returns every link that enables the unit or is its alias, whatever its [Install] section says now.
func (p *plan) unitLinks(name unitName, file string) (links []string, err error) {
	top, err := p.tree.Follow(ignconfig.UnitDir)
	if err != nil {
		return nil, err
	}
	paths, err := p.tree.List(top)
	if err != nil {
		return nil, err
	}
	for _, dir := range paths {
		if slices.Contains(slices.Collect(maps.Values(dependencyDirs)), path.Ext(dir)) {
			inside, err := p.tree.List(dir)
			if err != nil {
				return nil, err
			}
			paths = append(paths, inside...)
		}
	}
	full := name.with(name.instance)
	for _, link := range paths {
		node, err := p.tree.Stat(link)
		if err != nil {
			return nil, err
		}
		if node.Kind != tree.Symlink || node.Target == maskTarget || link == top+"/"+full || p.entries[link] != "" {
			continue
		}
		// Other instances share an instance's file, so only its name tells its links.
		if path.Base(link) == full || name.instance == "" && file != "" && path.Base(node.Target) == path.Base(file) {
			links = append(links, link)
		}
	}
	return links, nil
}

// expand fills in the specifiers that depend on the unit's name alone.
func expand(word string, name unitName) string {
	return unitfile.Expand(word, name.with(name.instance))
}
