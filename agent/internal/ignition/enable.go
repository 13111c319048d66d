package ignition

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/ignition/tree"
	"github.com/muster/muster/internal/ignconfig"
)

// dependencyDirs gives the ending of the directory that each [Install] key puts a link in.
var dependencyDirs = map[string]string{"WantedBy": ".wants", "RequiredBy": ".requires", "UpheldBy": ".upholds"}

// linker enables and disables units by staging their symbolic links.
type linker struct {
	tree    *tree.Tree
	units   unitFiles
	remarks *remarks
	exclude []string
	// entries are the config's own paths, which it leaves alone.
	entries map[string]string
}

// setEnabled stages what "systemctl --root enable" or "disable" would do. seen stops a circle of Also= lines.
func (l linker) setEnabled(full string, enable bool, seen map[string]bool) error {
	full = l.units.unalias(full)
	if seen[full] || slices.Contains(l.exclude, full) {
		return nil
	}
	seen[full] = true
	name := parseUnitName(full)
	file, err := l.units.find(name)
	if err != nil {
		return err
	}
	install := map[string][]string{}
	if file != "" && file != maskTarget {
		install, err = l.units.readInstall(name, file)
		if err != nil {
			return err
		}
	}
	switch {
	case !enable:
		err = l.unlinkUnit(name, file)
	case file == "":
		l.remarks.note("did not enable %s: the root has no such unit file", full)
	case file == maskTarget:
		l.remarks.note("did not enable %s: it is masked", full)
	default:
		err = l.linkUnit(name, file, install)
	}
	for _, other := range install["Also"] {
		err = cmp.Or(err, l.setEnabled(expand(other, name), enable, seen))
	}
	return err
}

func (l linker) linkUnit(name unitName, file string, install map[string][]string) error {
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
			target = expand(target, name)
			if !name.templated || name.instance != "" || parseUnitName(target).templated {
				links = append(links, target+dependencyDirs[key]+"/"+full)
			}
		}
	}
	if len(links)+len(install["Also"]) == 0 {
		l.remarks.note("did not enable %s: its [Install] section asks for no link", full)
	}
	for _, link := range links {
		if strings.Count(strings.TrimSuffix(link, "/"+full), "/") > 0 || strings.Contains(link, "%") || path.Ext(link) != name.kind {
			return fmt.Errorf("its [Install] section asks for the link %s, which muster cannot make", link)
		}
		at, old, err := l.units.at(link)
		switch {
		case err != nil:
			return err
		case link == full && old.Kind != tree.Absent, old.Kind == tree.Symlink && path.Base(old.Target) == path.Base(file):
			continue
		case old.Kind != tree.Absent && (old.Kind != tree.Symlink || !strings.Contains(link, "/")):
			return fmt.Errorf("cannot enable it: a %s is at %s already", old.Kind, at)
		}
		if err := l.tree.Put(at, tree.Node{Kind: tree.Symlink, Target: file, Owner: anyOwner}); err != nil {
			return err
		}
	}
	return nil
}

func (l linker) unlinkUnit(name unitName, file string) error {
	links, err := l.unitLinks(name, file)
	for _, link := range links {
		err = cmp.Or(err, l.tree.Put(link, tree.Node{}))
	}
	return err
}

// unitLinks returns every link that enables the unit or is its alias, whatever its [Install] section says now.
func (l linker) unitLinks(name unitName, file string) (links []string, err error) {
	top, err := l.tree.Follow(ignconfig.UnitDir)
	if err != nil {
		return nil, err
	}
	paths, err := l.tree.List(top)
	if err != nil {
		return nil, err
	}
	for _, dir := range paths {
		if slices.Contains(slices.Collect(maps.Values(dependencyDirs)), path.Ext(dir)) {
			inside, err := l.tree.List(dir)
			if err != nil {
				return nil, err
			}
			paths = append(paths, inside...)
		}
	}
	full := name.with(name.instance)
	for _, link := range paths {
		node, err := l.tree.Stat(link)
		if err != nil {
			return nil, err
		}
		if node.Kind != tree.Symlink || node.Target == maskTarget || link == top+"/"+full || l.entries[link] != "" {
			continue
		}
		// Other instances share an instance's file, so only its name tells its links.
		if path.Base(link) == full || name.instance == "" && file != "" && path.Base(node.Target) == path.Base(file) {
			links = append(links, link)
		}
	}
	return links, nil
}

// brings says whether the host would not run the unit but for the config. In doubt, it would.
func (l linker) brings(name unitName, given, enabled bool) bool {
	file, err := l.units.find(name)
	if err != nil || file == "" {
		return err == nil && (given || enabled)
	}
	if !enabled || file == maskTarget {
		return false
	}
	install, _ := l.units.readInstall(name, file)
	links, err := l.unitLinks(name, file)
	return err == nil && len(links) == 0 && len(install["WantedBy"])+len(install["RequiredBy"])+len(install["UpheldBy"]) > 0
}
