package userdata

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

var (
	mergeRule = regexp.MustCompile(`(?i)^\s*((m[-_])?(list|dict|str)\(.*\))?\s*$`)
	// anyForm are the keys that are not joined as they stand, and so may be a list in one part and a set in another.
	anyForm  = []string{"users", "groups", "merge_how", "merge_type", "<<"}
	patchOps = []string{"add", "remove", "replace", "move", "copy", "test"}
)

// configReader checks a role's cloud-configs. cloud-init/handler.py joins them, on the node.
type configReader struct {
	// aliases has the one limit on their size that all of the files share.
	aliases yamldoc.Expander
	// earlier has the lists and sets of the parts so far.
	earlier form
}

// form is a value's kind, and for a set of keys the forms of its values.
type form struct {
	kind yaml.Kind
	keys map[string]*form
}

// forgetForms is for after a part whose effect shows only on the node.
func (r *configReader) forgetForms() { r.earlier = form{} }

// rewrite returns a cloud-config as the node is to get it. hasRule says that its headers have a merge rule.
func (r *configReader) rewrite(data []byte, hasRule bool) ([]byte, error) {
	root, err := r.parse(data)
	if err != nil {
		return nil, err
	}
	root = cmp.Or(root, &yaml.Node{Kind: yaml.MappingNode})
	if root.Kind != yaml.MappingNode {
		return nil, errors.New("its cloud-config is not a set of keys; write one such as runcmd: [...]")
	}
	values := valuesOf(root)
	if index := values["launch-index"]; index != nil && !isNull(index) {
		if err := checkLaunchIndex(index.Value); err != nil {
			return nil, fmt.Errorf("line %d: %w", index.Line, err)
		}
	}
	if rule := cmp.Or(values["merge_how"], values["merge_type"]); rule != nil && !isNull(rule) {
		hasRule = true
		if err := checkMergeRule(rule.Value); err != nil {
			return nil, fmt.Errorf("line %d: %w", rule.Line, err)
		}
	}
	if hasRule {
		r.forgetForms()
	} else if err := r.earlier.add(root, ""); err != nil {
		return nil, err
	}
	data, err = yaml.Marshal(root)
	return append([]byte("#cloud-config\n"), data...), err
}

// add refuses a list where an earlier part has a set of keys, and the reverse. The node would fail on those.
func (f *form) add(n *yaml.Node, path string) error {
	if n.Kind == yaml.ScalarNode {
		return nil
	}
	if f.kind != 0 && f.kind != n.Kind {
		kinds := map[yaml.Kind]string{yaml.SequenceNode: "a list", yaml.MappingNode: "a set of keys"}
		return fmt.Errorf("line %d: %s is %s here and %s in an earlier part, so one would be lost; "+
			"write both the same way, or give this part a merge_how", n.Line, text.Line(path, 100), kinds[n.Kind], kinds[f.kind])
	}
	f.kind = n.Kind
	if n.Kind != yaml.MappingNode {
		return nil
	}
	if f.keys == nil {
		f.keys = map[string]*form{}
	}
	values := valuesOf(n)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if slices.Contains(anyForm, key) {
			continue
		}
		f.keys[key] = cmp.Or(f.keys[key], &form{})
		if err := f.keys[key].add(values[key], strings.TrimPrefix(path+"."+key, ".")); err != nil {
			return err
		}
	}
	return nil
}

// checkMergeRule takes a rule in its text form, which may be empty.
func checkMergeRule(rule string) error {
	for merger := range strings.SplitSeq(rule, "+") {
		if !mergeRule.MatchString(merger) {
			return errors.New("cloud-init cannot read its merge rule, and would drop the part; write one such as dict(replace)+list()+str()")
		}
	}
	return nil
}

// checkPatch returns a JSON patch without its first words, which cloud-init would strip only in lower case.
func checkPatch(data []byte) ([]byte, error) {
	if typeOf(data) == jsonPatch {
		data = bytes.TrimSpace(data)[len("#cloud-config-jsonp"):]
	}
	var operations []struct {
		Op   string
		Path *string
	}
	const advice = `write a list such as [{"op": "add", "path": "/runcmd/-", "value": "sync"}]`
	if json.Unmarshal(data, &operations) != nil {
		return nil, errors.New("it is not a JSON patch; " + advice)
	}
	for i, operation := range operations {
		if !slices.Contains(patchOps, operation.Op) || operation.Path == nil {
			return nil, fmt.Errorf("its operation %d lacks a path, or an op that JSON patches have; %s", i+1, advice)
		}
	}
	return data, nil
}
