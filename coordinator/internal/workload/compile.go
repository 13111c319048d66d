package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	publicMode  = 0o644
	privateMode = 0o600
	// maxRendered bounds what all of a role's templates give one node.
	maxRendered = 16 << 20
)

var errRendered = fmt.Errorf("the role's templates give more than %d MiB in all, the limit; make them give less", maxRendered>>20)

// Compile returns what a role's nodes share, or nil if it has no workload. It runs each template that is the same on all nodes.
// The others are kept with all that they read, so the result changes when theirs may, at a cost that does not rise with the nodes.
func Compile(b *cluster.Bundle, role *cluster.Role, known Values) *wire.Workload {
	if len(role.Files)+len(role.Units)+len(role.Publish) == 0 && !isGated(role) && !role.Health.IsSet() {
		return nil
	}
	c := compiler{spec: &b.Spec, role: role, known: known, workload: outline(b, role), later: unrendered{Values: newValues()}}
	for _, s := range sourcesOf(b, role) {
		if err := c.add(s); err != nil {
			c.workload.Mistake = cmp.Or(c.workload.Mistake, failure(s, err))
		}
	}
	if len(c.later.Sources) > 0 {
		c.later.Layout, c.later.Role, c.later.Networks = layoutOf(c.spec), role.Name, role.Networks
		if c.spec.Provider.OpenStack != nil {
			c.later.takeVolumes(role)
		}
		c.workload.Unrendered, _ = json.Marshal(c.later) // text, numbers and addresses always encode
	}
	return c.workload
}

func (u *unrendered) takeVolumes(role *cluster.Role) {
	if role.Volume.Size > 0 {
		u.Volume = &Volume{Path: role.Storage.Path, Size: role.Volume.Size}
	}
	u.Volumes = map[string]Volume{}
	for _, volume := range role.Volumes {
		u.Volumes[volume.Name] = Volume{Path: volume.Path, Size: volume.Size}
	}
}

func failure(s source, err error) string { return fmt.Sprintf("cannot work out %s: %v", s, err) }

// isGated reports whether a role may have to wait for other nodes, whatever its templates read.
func isGated(role *cluster.Role) bool {
	return len(role.After) > 0 || role.ManagedBy != "" || role.Setup.IsSet()
}

// outline returns a role's workload without what its templates give.
func outline(b *cluster.Bundle, role *cluster.Role) *wire.Workload {
	w := &wire.Workload{Setup: role.Setup, Publish: role.Publish, Gated: isGated(role)}
	if role.Health.IsSet() {
		w.Health = role.Health
		w.Health.Repair = false // that is the coordinator's business, and needs no rollout
	}
	for _, file := range role.Files {
		mode := publicMode
		if file.Mode != "" {
			mode = file.Mode.Bits()
		}
		w.Files = append(w.Files, wire.File{
			Path:     file.Path,
			Contents: contentsOf(b, file.Source),
			Mode:     mode,
			Owner:    file.Owner,
			Group:    file.Group,
			Notify:   wire.Notify{Restart: file.Restart, Reload: file.Reload},
		})
	}
	for _, unit := range role.Units {
		contents, _ := text.Saved(contentsOf(b, unit.Source)) // Check refuses what is not text
		w.Units = append(w.Units, wire.Unit{Name: unit.Name, Contents: contents, Enabled: unit.Enabled == nil || *unit.Enabled})
	}
	return w
}

func contentsOf(b *cluster.Bundle, s cluster.Source) []byte {
	if s.Content != nil {
		return []byte(*s.Content)
	}
	return b.Files[s.File]
}

type compiler struct {
	spec     *cluster.Spec
	role     *cluster.Role
	known    Values
	workload *wire.Workload
	later    unrendered
}

func (c *compiler) add(s source) error {
	p, err := parseTemplate(s.Text)
	if err != nil {
		return err
	}
	w := c.workload
	w.Gated = w.Gated || len(p.rolesRead(c.spec)) > 0
	hasOwnMode := func(f cluster.File) bool { return f.Path == s.Name && f.Mode != "" }
	if s.Kind == ofFile && p.isPrivate() && !slices.ContainsFunc(c.role.Files, hasOwnMode) {
		fileAt(w, s.Name).Mode = privateMode
	}
	switch awaited := c.known.lacks(p, c.spec, c.role.Name); {
	case awaited != "":
		w.Awaited = cmp.Or(w.Awaited, awaited)
	case c.known.lacks(p, c.spec, "") != "":
		// The role's own value can only come from a node that goes ahead without the file.
		w.Deferred = append(w.Deferred, s.Name)
		w.Files = slices.DeleteFunc(w.Files, func(f wire.File) bool { return f.Path == s.Name })
	case p.ownNode:
		c.later.Sources = append(c.later.Sources, s)
		c.later.Values.take(p, c.spec, c.known)
	default:
		result, err := p.render(c.spec, c.known)
		if err != nil {
			return err
		}
		return c.later.place(w, s, result)
	}
	return nil
}
