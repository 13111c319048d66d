package cluster

import (
	"reflect"

	"go.yaml.in/yaml/v3"
)

// The limits on a cluster file. docs/cluster-file.md lists them.
const (
	maxSpecSize     = 4 << 20
	maxExpandedSize = 16 << 20
	// valueOverhead is what a key or a value counts towards maxExpandedSize, besides its text.
	valueOverhead = 32
	maxDepth      = 32
	maxFileSize   = 32 << 20
	maxFilesSize  = 64 << 20
	maxNodes      = 10_000
	maxRoles      = 256
	maxNetworks   = 16
	maxNameText   = 255
)

// Parse reads and checks a cluster file, but not the files that it names. The name is for messages. Any error is an *Error.
func Parse(name string, data []byte) (*Spec, error) {
	spec, src := decodeSpec(name, data)
	var p problems
	if spec != nil {
		spec.check(&p)
	}
	if err := src.report(p.list); err != nil {
		return nil, err
	}
	return spec, nil
}

// decodeSpec returns as much of the Spec as could be read, or nil when the file is beyond checking.
func decodeSpec(name string, data []byte) (*Spec, *source) {
	src := &source{name: name, written: map[string]*value{}, unread: map[string]bool{}}
	node, problem := readDocument(data)
	if problem != nil {
		src.problems = []Problem{*problem}
		return nil, src
	}
	r := resolver{source: src}
	root := r.resolve(node, "", 0)
	if root.kind == yaml.MappingNode {
		root = r.applyDefaults(root)
	}
	if r.stopped {
		src.problems = src.problems[:1]
		return nil, src
	}
	var spec Spec
	src.decode(root, "", reflect.ValueOf(&spec).Elem())
	if src.unread[""] {
		return nil, src
	}
	src.checkZeros(&spec)
	return &spec, src
}

// applyDefaults returns the file with its defaults key merged into each role.
func (r *resolver) applyDefaults(root *value) *value {
	defaults, roles := root.entry("defaults"), root.entry("roles")
	if defaults == nil || r.stopped {
		return root
	}
	if name := defaults.entry("name"); name != nil {
		r.reject(name, "roles cannot share a name; give each role its own")
		defaults = defaults.without("name")
	}
	// This finds the mistakes in values that every role overrides.
	r.decode(defaults, "defaults", reflect.ValueOf(new(Role)).Elem())
	if roles != nil && roles.kind == yaml.SequenceNode && defaults.kind == yaml.MappingNode {
		for i, role := range roles.children {
			if r.spend(role.line, defaults.size); !r.stopped && !role.null {
				roles.children[i] = role.over(defaults)
			}
		}
	}
	return root.without("defaults")
}

// checkZeros deals with what only the file can tell: whether a zero was written, or the key left out.
func (s *source) checkZeros(spec *Spec) {
	refuse := func(path string, zero bool) {
		if v := s.written[path]; v != nil && zero && !s.unread[path] {
			s.fail(v, path, "must be more than 0; remove the key to get the default")
		}
	}
	refuse("parallelism", spec.Parallelism == 0)
	refuse("gossipPort", spec.GossipPort == 0)
	refuse("apiPort", spec.APIPort == 0)
	refuse("endpoint.port", spec.Endpoint.Port == 0)
	refuse("coordinator.tokenLifetime", spec.Coordinator.TokenLifetime == 0)
	for i := range spec.Roles {
		role, path := &spec.Roles[i], itemPath("roles", i)
		refuse(path+".ignition.timeout", role.Ignition.Timeout == 0)
		if s.written[path+".count"] == nil && !s.isUnread(path+".count") {
			s.reject(s.written[path], "count is missing; say how many nodes the role has, even if that is 0")
		}
		if v := s.written[path+".networks"]; v != nil && v.kind == yaml.SequenceNode && len(v.children) == 0 && len(spec.Networks) > 0 {
			role.Networks = []string{spec.Primary().Name}
		}
	}
}
