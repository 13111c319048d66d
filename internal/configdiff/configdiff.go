// Package configdiff says what a node does when it goes from one Ignition config to another. It does no I/O, so it knows
// nothing of the image's own files. A result has names and modes, and never contents, a digest or a size.
package configdiff

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/unitfile"
	"github.com/muster/muster/pkg/client"
)

// Item is a path, an account or a unit, and what becomes of it.
type Item = client.Item

// What becomes of a unit. Only one that is running restarts or stops.
const (
	Start   = "starts"
	Restart = "restarts"
	Reload  = "reloads"
	Stop    = "stops"
)

// Diff has each list in the order of its names.
type Diff struct {
	// Paths has accounts too, as "user NAME" and "group NAME".
	Paths, Units []Item
	// Partial means that one of the configs leads to another that must be fetched, and that is not compared.
	Partial bool
}

// Compare takes nil for no config. A node leaves the excluded units alone.
func Compare(from, to []byte, excludedBefore, excluded []string) (Diff, error) {
	before, err := Load(from)
	if err != nil {
		return Diff{}, err
	}
	after, err := Load(to)
	if err != nil {
		return Diff{}, err
	}
	return Between(before, after, excludedBefore, excluded), nil
}

// Between is Compare for configs that are loaded. It may change the first.
func Between(before, after *Config, excludedBefore, excluded []string) Diff {
	diff := Diff{Partial: before.partial || after.partial}
	c := comparison{before: before, after: after, changed: map[string]bool{}}
	for _, name := range namesOf(before.entries, after.entries) {
		if what := compareEntries(before.entries[name], after.entries[name]); what != "" {
			diff.Paths = append(diff.Paths, Item{Name: name, What: what})
			c.changed[name] = after.entries[name].kind != "directory"
		}
	}
	for _, name := range excludedBefore {
		if u := before.units[name]; u != nil {
			u.on = false
		}
	}
	c.reader = unitfile.NewReader(maps.Keys(after.entries), after.follow, after.read)
	for _, name := range namesOf(before.units, after.units) {
		if name == unitfile.TemplateOf(name) || slices.Contains(excluded, name) {
			continue
		}
		if what := c.compareUnit(name); what != "" {
			diff.Units = append(diff.Units, Item{Name: name, What: what})
		}
	}
	return diff
}

func namesOf[T any](a, b map[string]T) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}

func compareEntries(before, after entry) string {
	switch {
	case before.kind == "":
		return "added"
	case after.kind == "" && slices.Contains([]string{"directory", "user", "group"}, before.kind):
		return "dropped from the config"
	case after.kind == "":
		return "removed"
	case before.kind != after.kind:
		return "becomes a " + after.kind
	}
	var differing []string
	for _, aspect := range namesOf(before.aspects, after.aspects) {
		was, is := before.aspects[aspect], after.aspects[aspect]
		if was == is {
			continue
		}
		if aspect == "mode" {
			aspect += " (" + was + " -> " + is + ")"
		}
		differing = append(differing, aspect)
	}
	if len(differing) == 0 {
		return ""
	}
	return "new " + strings.Join(differing, ", ")
}

type comparison struct {
	before, after *Config
	// changed has the paths that a unit may have read.
	changed map[string]bool
	reader  unitfile.Reader
}

// filesOf returns the files that a config has for a unit or its template.
func (c *Config) filesOf(name string) (files []string) {
	for _, owner := range []string{name, unitfile.TemplateOf(name)} {
		if u := c.units[owner]; u != nil {
			files = append(files, u.files...)
		}
	}
	return files
}

func (c comparison) compareUnit(name string) string {
	was, is := cmp.Or(c.before.units[name], &unit{}), cmp.Or(c.after.units[name], &unit{})
	stays := c.after.units[name] != nil
	hadFiles, hasFiles := c.before.filesOf(name), c.after.filesOf(name)
	isUnitFile := func(file string) bool { return path.Ext(file) != ".conf" }
	switch {
	case is.off && was.off:
		return ""
	case is.off, !stays && (was.on || slices.ContainsFunc(hadFiles, isUnitFile)):
		return Stop
	case is.on && !was.on:
		return Start
	case path.Ext(name) == ".target":
		return ""
	case slices.ContainsFunc(slices.Concat(hadFiles, hasFiles), func(file string) bool { return c.changed[file] }):
		return Restart
	}
	var contents [][]byte
	for _, file := range hasFiles {
		contents = append(contents, c.after.read(file))
	}
	inputs, what := c.reader.Inputs(name, contents), ""
	for file, changed := range c.changed {
		notify := c.after.notify[file]
		if _, stays := c.after.entries[file]; !stays {
			notify = c.before.notify[file]
		}
		switch {
		case !changed:
		case slices.Contains(notify.Reload, name):
			what = Reload
		case inputs[file] || slices.Contains(notify.Restart, name):
			return Restart
		}
	}
	return what
}
