package inventorytext_test

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/openshift/ansible/inventorytext"
	"github.com/muster/muster/internal/yamldoc"
)

func TestWords(t *testing.T) {
	for line, want := range map[string]string{
		"a  b=1\tc=2":           `["a" "b=1" "c=2"]`,
		`a b="c 'd'" e='f "g"'`: `["a" "b=c 'd'" "e=f \"g\""]`,
		`a b="c\.d\"\\" e=f\ g`: `["a" "b=c\\.d\"\\" "e=f g"]`,
		`a b='#c' d=e#f g=h`:    `["a" "b=#c" "d=e"]`,
		`a ""`:                  `["a" ""]`,
	} {
		if words, err := inventorytext.Words(line); err != nil || fmt.Sprintf("%q", words) != want {
			t.Errorf("%s gives %q and %v, want %s", line, words, err, want)
		}
	}
}

func TestHosts(t *testing.T) {
	for pattern, want := range map[string]string{
		"n[:2]": "[n0 n1 n2]", "n[08:10].x": "[n08.x n09.x n10.x]", "n[1:6:2]": "[n1 n3 n5]", "[y:A]": "[y z A]",
		"r[1:2]n[a:b]": "[r1na r1nb r2na r2nb]", "n[1:2]:22": "[n1 n2]22", "n[3:1]": "[]",
		"fd00::1": "[fd00::1]", "[fd00::1]:22": "[fd00::1]22",
		"n[01:100]": "as many digits", "n[1:2:0]": "cannot read", "n[b:a]": "cannot read", "n[1:2": "cannot read", "n[1:]": "cannot read",
		"n[0:10000]": "more than 10000", "n[0:999]m[0:999]": "more than 10000", "n:": "ends in a colon",
	} {
		names, port, err := inventorytext.Hosts(pattern)
		if err == nil && fmt.Sprint(names)+port != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, %q and %v, want %s", pattern, names, port, err, want)
		}
	}
}

func asJSON(v *yamldoc.Value) string {
	var parts []string
	for _, child := range v.Children {
		if v.Kind == yaml.MappingNode {
			parts = append(parts, yamldoc.JSONText(child.Key)+":"+asJSON(child))
		} else {
			parts = append(parts, asJSON(child))
		}
	}
	switch v.Kind {
	case yaml.MappingNode:
		return "{" + strings.Join(parts, ",") + "}"
	case yaml.SequenceNode:
		return "[" + strings.Join(parts, ",") + "]"
	}
	scalar, err := v.Scalar()
	if err != nil {
		return "ambiguous"
	}
	return scalar
}

func TestValue(t *testing.T) {
	for written, want := range map[string]string{
		"True": "true", "None": "null", "-5": "-5", "0x1f": "31", "1_000": "1000", "1.5": "1.5", "3.10": "ambiguous", "5 # five": "5",
		`"5"`: `"5"`, `u'a' "b"`: `"ab"`, `'a\.b\n\x41\101\''`: `"a\\.b\nAA'"`, `r'a\n'`: `"a\\n"`, `'''a'b'''`: `"a'b"`,
		"1,2": "[1,2]", "(1)": "1", "(1,)": "[1]", "[]": "[]", "{'a': [1, {2: 'b'},], 'c': 1, 'c': 2}": `{"a":[1,{"2":"b"}],"c":2}`,
	} {
		if v, err := inventorytext.Value(written); err != nil || asJSON(v) != want {
			t.Errorf("%s gives %s and %v, want %s", written, asJSON(v), err, want)
		}
	}
	for _, written := range []string{
		"", "true", "yes", "null", "0644", "1.2.3", "10.0.0.0/24", "a,b", "5Gi", "Truest", "{{ a }}", "[a]", "{'a': true}", "[1 2]", "[1,,]",
		"'a", "'a' b", "a # b", "#a", "[1]]", `'\x4'`,
	} {
		if v, err := inventorytext.Value(written); err != nil || asJSON(v) != yamldoc.JSONText(written) {
			t.Errorf("%s gives %s and %v, want it as text", written, asJSON(v), err)
		}
	}
	if _, err := inventorytext.Value(strings.Repeat("[", 1000)); err == nil {
		t.Error("there is no limit on nesting")
	}
}
