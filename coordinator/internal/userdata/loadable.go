package userdata

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/yamldoc"
)

// cloud-init drops a whole cloud-config for one value that it cannot load, and the admin user is in the same one.

var (
	knownTags = map[yaml.Kind][]string{
		yaml.ScalarNode:   {"!!str", "!!python/unicode", "!!null", "!!merge", "!!bool", "!!int", "!!float", "!!binary", "!!timestamp"},
		yaml.SequenceNode: {"!!seq", "!!omap", "!!pairs"},
		yaml.MappingNode:  {"!!map", "!!set"},
	}
	// misread is text that PyYAML takes for something that it then cannot build, such as the 30th of February.
	misread = regexp.MustCompile(`^(=$|<<$|\d{4}-\d\d-\d\d)`)
	// scriptsModule is the module that runs setup.sh, in each spelling that cloud-init takes.
	scriptsModule = regexp.MustCompile(`^(cc[-_])?scripts[-_]user(\.py)?$`)
)

// checkTag does not name the tag, which may be a password that starts with !.
func checkTag(n *yaml.Node) error {
	if n.Style&yaml.TaggedStyle == 0 {
		return nil
	}
	fits := slices.Contains(knownTags[n.Kind], n.ShortTag())
	if n.ShortTag() == "!!bool" {
		_, fits = yamldoc.Boolean(n.Value)
	} else if fits && n.Kind == yaml.ScalarNode {
		fits = n.Decode(new(any)) == nil
	}
	if !fits {
		return fmt.Errorf("line %d: cloud-init cannot read this value with its YAML tag; remove the tag, or put text that starts with ! in quotes", n.Line)
	}
	return nil
}

// makeLoadable checks the keys of a set, and quotes those of its values, or of a list's, that would be misread.
func makeLoadable(parent *yaml.Node) error {
	for i, n := range parent.Content {
		isKey := parent.Kind == yaml.MappingNode && i%2 == 0
		if isKey && n.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a key must be text; if this is a {{ template }}, fill it in, or put it in quotes", n.Line)
		}
		if !isKey && n.Style == 0 && n.ShortTag() != "!!timestamp" && misread.MatchString(n.Value) {
			n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
		}
	}
	return nil
}

// checkOwnPartsRun refuses the settings under which cloud-init would pass over what muster adds.
func checkOwnPartsRun(config *yaml.Node) error {
	if index := get(config, "launch-index"); index != nil && !isNull(index) && index.Value != "0" {
		return errors.New("it has a launch-index, and muster launches each server by itself; remove that key")
	}
	final := get(config, "cloud_final_modules")
	if final != nil && !slices.ContainsFunc([]*yaml.Node{final, get(config, "cloud_config_modules")}, namesScriptsModule) {
		return errors.New("its cloud_final_modules replaces the image's and lacks scripts-user, so the agent would never be installed; add that module")
	}
	return nil
}

// namesScriptsModule looks at any depth, as a module is a name, a list or a set of keys.
func namesScriptsModule(n *yaml.Node) bool {
	return n != nil && (scriptsModule.MatchString(n.Value) || slices.ContainsFunc(n.Content, namesScriptsModule))
}
