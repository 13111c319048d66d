package cluster

import (
	"encoding/json"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/yamldoc"
)

// The limits on a cluster file, besides yamldoc's. docs/limits.md lists them.
const (
	maxFileSize  = 32 << 20
	maxFilesSize = 64 << 20
	maxNodes     = 10_000
	maxRoles     = 256
	maxNetworks  = 16
	maxNameText  = 255
)

// Parse reads and checks a cluster file, but not the files that it names. The name is for messages. Any error is an *Error.
func Parse(name string, data []byte) (*Spec, error) {
	spec, src := decodeSpec(Inputs{Files: []Input{{Name: name, Data: data}}})
	if spec == nil {
		return nil, src.report(nil)
	}
	if err := src.report(check(spec).list); err != nil {
		return nil, err
	}
	return spec, nil
}

// decodeSpec returns as much of the Spec as could be read, or nil when the file is beyond checking.
func decodeSpec(in Inputs) (*Spec, *source) {
	src := &source{
		written:      map[string]*value{},
		unread:       map[string]bool{},
		hidesDefault: map[*value]bool{},
		locations:    map[setting.File]string{},
	}
	root := src.read(in)
	if root != nil {
		root = src.applyDefaults(root)
	}
	if root == nil {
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

// applyDefaults returns the file with its defaults key merged into each role, or nil if that is too large.
func (s *source) applyDefaults(root *value) *value {
	defaults, roles := root.Entry("defaults"), root.Entry("roles")
	if defaults == nil {
		return root
	}
	if name := defaults.Entry("name"); name != nil {
		s.reject(name, "roles cannot share a name; give each role its own")
		defaults = without(defaults, "name")
	}
	// This finds the mistakes in values that every role overrides.
	s.decode(defaults, "defaults", reflect.ValueOf(new(Role)).Elem())
	if roles != nil && roles.Kind == yaml.SequenceNode && defaults.Kind == yaml.MappingNode {
		if root.Size+len(roles.Children)*defaults.Size > yamldoc.MaxExpandedSize {
			s.problems = nil
			s.reject(defaults, "the file grows past %d MiB once each role has these; repeat less", yamldoc.MaxExpandedSize>>20)
			return nil
		}
		for i, role := range roles.Children {
			if !role.Null {
				roles.Children[i] = s.over(role, defaults)
			}
		}
	}
	return without(root, "defaults")
}

func without(v *value, key string) *value {
	rest := *v
	rest.Children = slices.DeleteFunc(slices.Clone(v.Children), func(c *value) bool { return c.Key == key })
	return &rest
}

// over lays v over base: mappings merge key by key, and anything else replaces.
func (s *source) over(v, base *value) *value {
	if base == nil || v.Broken {
		return v
	}
	s.hidesDefault[v] = !base.Null
	if v.Kind != yaml.MappingNode || base.Kind != yaml.MappingNode {
		return v
	}
	inherited := make(map[string]*value, len(base.Children))
	for _, child := range base.Children {
		inherited[child.Key] = child
	}
	merged := *v
	merged.Children = nil
	for _, child := range v.Children {
		merged.Children = append(merged.Children, s.over(child, inherited[child.Key]))
		delete(inherited, child.Key)
	}
	for _, child := range base.Children {
		if inherited[child.Key] != nil {
			merged.Children = append(merged.Children, child)
		}
	}
	return &merged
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
	refuse("coordinator.certificateLifetime", spec.Coordinator.CertificateLifetime == 0)
	for path, role := range spec.eachRole() {
		refuse(path+".ignition.timeout", role.Ignition.Timeout == 0)
		refuse(path+".health.interval", role.Health.Interval == 0)
		refuse(path+".health.timeout", role.Health.Timeout == 0)
		refuse(path+".health.failures", role.Health.Failures == 0)
		refuse(path+".health.startup", role.Health.Startup == 0)
		if s.written[path+".count"] == nil && !s.isUnread(path+".count") {
			s.reject(s.written[path], "count is missing; say how many nodes the role has, even if that is 0")
		}
		if v := s.written[path+".networks"]; v != nil && v.Kind == yaml.SequenceNode && len(v.Children) == 0 && len(spec.Networks) > 0 {
			role.Networks = []string{spec.Primary().Name}
		}
	}
}

// YAML returns a cluster file that parses back to an equal Spec.
func (s *Spec) YAML() ([]byte, error) {
	// Going through JSON gives the file and the API the same keys, in the same order.
	data, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	node, err := yamldoc.FromJSON(data)
	if err != nil {
		return nil, err
	}
	return yamldoc.Write(node)
}
