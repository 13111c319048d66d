package ignconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/merge"
	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
)

// UnitDir is where a config's units go.
const UnitDir = "/etc/systemd/system"

// Merge lays child over parent, both from Parse or Merge. A child of spec 3 wins field by field.
// In spec 2 a child's entries come after its parent's, so its file replaces the parent's whole.
func Merge(parent, child types.Config) (types.Config, error) {
	if strings.HasPrefix(child.Ignition.Version, "2.") {
		parent.Storage.Files = slices.DeleteFunc(slices.Clone(parent.Storage.Files), func(old types.File) bool {
			return slices.ContainsFunc(child.Storage.Files, func(f types.File) bool { return f.Path == old.Path && f.Contents.Source != nil })
		})
	}
	merged := v3_5.Merge(parent, child)
	merged.Ignition.Version = parent.Ignition.Version
	var tolerated []error
	if strings.HasPrefix(parent.Ignition.Version, "2.") || strings.HasPrefix(child.Ignition.Version, "2.") {
		merged, tolerated = fold(merged), allowedIn2
	}
	if err := new(document).describe(check(merged, tolerated...)); err != nil {
		return types.Config{}, fmt.Errorf("cannot merge the Ignition configs: %w", err)
	}
	return merged, nil
}

// Overlay is Merge for a role's own files and units. Each of its files takes the place of the parent's whole.
func Overlay(parent, child types.Config) (types.Config, error) {
	if parent.Ignition.Version == "" {
		return child, nil
	}
	parent.Storage.Files = slices.DeleteFunc(slices.Clone(parent.Storage.Files), func(old types.File) bool {
		return slices.ContainsFunc(child.Storage.Files, func(f types.File) bool { return f.Path == old.Path })
	})
	return Merge(parent, child)
}

// fold joins the repeats that 2.x allows, with the result that applying them in order would have.
func fold(c types.Config) types.Config {
	c.Storage.Files = foldBy(c.Storage.Files, func(old, next types.File) types.File {
		if next.Contents.Source != nil {
			return next
		}
		return overlay(old, next)
	})
	c.Storage.Directories = foldBy(c.Storage.Directories, overlay)
	c.Storage.Links = foldBy(c.Storage.Links, func(_, next types.Link) types.Link { return next })
	c.Passwd.Groups = foldBy(c.Passwd.Groups, overlay)
	c.Passwd.Users = foldBy(c.Passwd.Users, overlay)
	for i := range c.Systemd.Units {
		c.Systemd.Units[i].Dropins = foldBy(c.Systemd.Units[i].Dropins, overlay)
	}
	c.Systemd.Units = foldBy(c.Systemd.Units, overlay)

	// Units are written after files.
	taken := map[string]bool{}
	for _, unit := range c.Systemd.Units {
		taken[UnitDir+"/"+unit.Name] = util.NotEmpty(unit.Contents)
		for _, dropin := range unit.Dropins {
			taken[UnitDir+"/"+unit.Name+".d/"+dropin.Name] = util.NotEmpty(dropin.Contents)
		}
	}
	c.Storage.Files = slices.DeleteFunc(c.Storage.Files, func(f types.File) bool { return taken[f.Path] })
	return c
}

func foldBy[T interface{ Key() string }](entries []T, join func(old, next T) T) []T {
	var out []T
	index := map[string]int{}
	for _, entry := range entries {
		if i, seen := index[entry.Key()]; seen {
			out[i] = join(out[i], entry)
		} else {
			index[entry.Key()] = len(out)
			out = append(out, entry)
		}
	}
	return out
}

func overlay[T any](old, next T) T {
	merged, _ := merge.MergeStructTranscribe(old, next)
	return merged.(T)
}
