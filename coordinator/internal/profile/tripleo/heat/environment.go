package heat

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
)

// environment is a stack's Heat environments, with their sections merged.
type environment struct {
	*importer.Job
	stack                          string
	defaults, parameters, registry *setting
	// strategies is parameter_merge_strategies.
	strategies map[string]string
}

func (e *environment) add(document *setting) {
	for _, s := range document.Get("parameter_merge_strategies").Entries() {
		e.strategies[s.Key] = s.Take()
		if !slices.Contains([]string{"overwrite", "merge", "deep_merge"}, s.Text) {
			s.Fail("write overwrite, merge or deep_merge")
		}
	}
	lay := func(merged **setting, key string, combine func(base, over *setting) *setting) {
		section := document.Get(key).Map()
		if section == nil {
			return
		}
		*merged = cmp.Or(*merged, section.WithKeys().Map()).Merge(section.Children, combine)
		section.Done = true
	}
	lay(&e.defaults, "parameter_defaults", e.mergeParameter)
	lay(&e.parameters, "parameters", e.mergeParameter)
	lay(&e.registry, "resource_registry", importer.Replace)
}

func (e *environment) mergeParameter(base, over *setting) *setting {
	return mergeBy(cmp.Or(e.strategies[over.Key], e.strategies["default"]), base, over)
}

// mergeBy follows a strategy of Heat's. With none it does as "openstack overcloud deploy": maps merge, and all else is replaced.
func mergeBy(strategy string, base, over *setting) *setting {
	switch {
	case over.Null && base.IsMap():
		return base
	case strategy == "overwrite" || base.Kind != over.Kind:
	case base.IsMap() && strategy == "merge":
		return base.Merge(over.Children, importer.Replace)
	case base.IsMap():
		return base.Merge(over.Children, func(base, over *setting) *setting { return mergeBy(strategy, base, over) })
	case base.Kind == yaml.SequenceNode && strategy != "":
		base.Children = append(base.Children, over.Children...)
		return base
	case strategy != "" && base.IsSet():
		over.Warn("under %s, Heat joins this to the value at %s:%d; here it replaces that", strategy, base.File, base.Line)
	}
	return importer.Replace(base, over)
}

func (e *environment) parameter(name string) *setting {
	return importer.First(e.parameters.Get(name), e.defaults.Get(name))
}

// mapParameter merges maps key by key, each over those before it. An old alias goes first.
func (e *environment) mapParameter(names ...string) *setting {
	var merged *setting
	for _, name := range slices.Compact(names) {
		s := e.parameter(name).Map()
		if s != nil && merged != nil {
			merged.Merge(s.Children, importer.Replace)
			s.Done = true
		}
		merged = cmp.Or(merged, s)
	}
	return merged
}

// isOff reports whether resource_registry maps something to nothing.
func isOff(s *setting) bool {
	return s != nil && (s.Text == "OS::Heat::None" || strings.HasSuffix("/"+s.Text, "/noop.yaml"))
}

// script gives one of several commands the shell that TripleO ran it with. Without a #! line, a failing command would end it.
func (e *environment) script(name, shell string) *yaml.Node {
	s := e.parameter(name)
	script := s.TakeScript()
	if strings.ContainsAny(strings.TrimSpace(script), "\n;") && !strings.HasPrefix(script, "#!") {
		script = "#!" + shell + "\n" + script
	}
	return s.Gives(script)
}
