package desired

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/muster/muster/coordinator/internal/firstboot"
	"github.com/muster/muster/coordinator/internal/workload"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// Templates are what a State gives its nodes. They are safe for concurrent use, and the maps must not be changed.
type Templates struct {
	// Latest has each role's template, by the role's name.
	Latest map[string]*Template
	// Settings has the latest settings and the State's former ones, by version.
	Settings map[string]*wire.Assignment
	// HasWorkloads means that some role has one. Reads has the roles whose members a role's templates read, if they read any.
	HasWorkloads bool
	Reads        map[string][]string

	hider *hider

	mu      sync.Mutex
	former  map[formerKey]*Template // guarded by mu
	configs []*config               // guarded by mu
}

// formerKey has the role as well as the version, since a role may have been renamed.
type formerKey struct{ role, version string }

// Compile builds a State's templates. That hashes each role's files, so the caller should hold no lock.
// earlier may be nil. Whatever is the same there is not hashed or parsed again.
func Compile(s State, earlier *Templates) (*Templates, error) {
	_, t, err := s.CompileKeeping(s.Former, earlier)
	return t, err
}

// CompileKeeping is Compile for nodes that run on these settings. The State that it returns has those of them that are no role's.
func (s State) CompileKeeping(inUse map[string]*wire.Assignment, earlier *Templates) (State, *Templates, error) {
	t := &Templates{
		Latest:   map[string]*Template{},
		Settings: map[string]*wire.Assignment{},
		Reads:    map[string][]string{},
		former:   map[formerKey]*Template{},
	}
	if !s.Live() {
		return s, t, nil
	}
	if earlier == nil {
		earlier = &Templates{}
	}
	earlier.mu.Lock()
	c := compiler{t: t, values: s.Values(), latest: earlier.Latest, former: maps.Clone(earlier.former), configs: earlier.configs}
	earlier.mu.Unlock()

	t.hider = s.hider()
	for i := range s.Spec().Roles {
		if err := c.addRole(s, &s.Spec().Roles[i]); err != nil {
			return s, nil, err
		}
	}
	s.Former = maps.Clone(inUse)
	maps.DeleteFunc(s.Former, func(version string, _ *wire.Assignment) bool { return t.Settings[version] != nil })
	maps.Copy(t.Settings, s.Former)
	for version, settings := range s.Former {
		if latest := t.Latest[settings.Role]; latest != nil {
			c.addFormer(latest, version)
		}
	}
	return s, t, nil
}

// Former returns the template of a role's node that stays on a former version for now, or nil if the State lacks those settings.
// Compile has built it already, unless the node's role has changed.
func (t *Templates) Former(role, version string) *Template {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := formerKey{role, version}
	if t.former[key] == nil && t.Latest[role] != nil && t.Settings[version] != nil {
		compiler{t: t}.addFormer(t.Latest[role], version)
	}
	return t.former[key]
}

// ParseConfigs does the slow part of Beyond and BeyondAfter ahead, for a caller that will hold a lock over those.
// It parses each distinct config once. Only a node with an agent of an earlier level needs it.
func (t *Templates) ParseConfigs() {
	t.mu.Lock()
	configs := t.configs
	t.mu.Unlock()
	for _, c := range configs {
		c.demands()
	}
}

// compiler adds to t, and takes what it can from the parts of earlier Templates.
type compiler struct {
	t       *Templates
	values  workload.Values
	latest  map[string]*Template
	former  map[formerKey]*Template
	configs []*config
}

func (c compiler) addRole(s State, role *cluster.Role) error {
	spec, a, served := s.Spec(), s.assignment(role, c.values), s.Served[role.Kind]
	vital := slices.DeleteFunc(slices.Clone(role.Networks), func(name string) bool {
		return name != spec.Primary().Name && name != spec.ServiceNetwork
	})
	adopted := forAdopted(a, role.AdoptedSteps)
	adopted.Workload = s.adoptedWorkload(role, c.values)
	latest := c.template(withSecrets(a, c.values.Secrets), vital, served)
	latest.Adopted = c.template(withSecrets(adopted, c.values.Secrets), vital, served)
	latest.FirstBoot = firstboot.ConfigOf(s.Bundle, role, served)
	c.t.HasWorkloads = c.t.HasWorkloads || a.Workload != nil
	if read := workload.RolesRead(s.Bundle, role); len(read) > 0 {
		c.t.Reads[role.Name] = read
	}
	c.t.Latest[role.Name] = latest
	for _, t := range []*Template{latest, latest.Adopted} {
		if earlier := s.Earlier; len(earlier) > 0 {
			t.moved = sync.OnceValue(func() [][]byte { return t.hashesAt(earlier) })
		}
		if was := c.latest[role.Name].Of(t.shared.Adopted); was.gives(t) {
			t.hash, t.Version = was.hash, was.Version
		} else {
			hash, err := hashOf(&t.shared)
			version, versionErr := versionOf(t.shared)
			if err := errors.Join(err, versionErr); err != nil {
				return err
			}
			t.hash, t.Version = hash, version
		}
		c.t.Settings[t.Version] = &t.shared
	}
	return nil
}

func (c compiler) addFormer(latest *Template, version string) {
	key := formerKey{latest.shared.Role, version}
	t := c.template(withUrgent(*c.t.Settings[version], &latest.shared), latest.Vital, nil)
	t.Version = version
	c.t.former[key] = t
	for _, was := range []*Template{c.former[key], c.latest[key.role].Of(t.shared.Adopted)} {
		if was.gives(t) {
			t.hash = was.hash
			return
		}
	}
	t.hash, _ = hashOf(&t.shared) // each of its parts has been encoded before
}

// template returns one that has yet to be hashed. served is what a config server would give its nodes, and may be nil.
func (c compiler) template(a wire.Assignment, vital []string, served []byte) *Template {
	t := &Template{Vital: vital, shared: a, renderer: workload.NewRenderer(a.Workload)}
	if a.Ignition != nil {
		t.own, t.served = c.config(a.Ignition.Config), c.config(served)
	}
	return t
}

func (c compiler) config(contents []byte) *config {
	if contents == nil {
		return nil
	}
	same := func(other *config) bool { return bytes.Equal(other.contents, contents) }
	if at := slices.IndexFunc(c.t.configs, same); at >= 0 {
		return c.t.configs[at]
	}
	found := newConfig(contents)
	if at := slices.IndexFunc(c.configs, same); at >= 0 {
		found = c.configs[at]
	}
	c.t.configs = append(c.t.configs, found)
	return found
}

// gives reports whether a template, which may be nil, has another's assignment.
func (t *Template) gives(other *Template) bool {
	return t != nil && reflect.DeepEqual(&t.shared, &other.shared)
}
