package cluster_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

func withVariable(written string) string {
	return smallFile + "inventory:\n  vars:\n    v: " + written + "\n"
}

func TestDataHasAnsiblesTypes(t *testing.T) {
	for written, want := range map[string]setting.Data{
		"3": "3", "-1.5": "-1.5", "3.0": "3.0", "123456789012345678901234567890": "123456789012345678901234567890",
		`"3"`: `"3"`, "'3.10'": `"3.10"`, "'22:22'": `"22:22"`, "'0644'": `"0644"`, "'1_000'": `"1_000"`, "'1.'": `"1."`,
		"yes": "true", "True": "true", "OFF": "false", "yEs": `"yEs"`, "y": `"y"`, "'no'": `"no"`,
		"": "null", "~": "null", "Null": "null", "'null'": `"null"`, "''": `""`,
		"2024-01-02": `"2024-01-02"`, "10.0.0.1": `"10.0.0.1"`, "0bad": `"0bad"`, "80Gi": `"80Gi"`, "a<b": `"a\u003cb"`,
		"!!str 3.10": `"3.10"`, "!!str yes": `"yes"`, "!!int '3'": "3", "!!bool 'yes'": "true", "!!null ''": "null",
		"!!float 1": "1.0", "!!float 1e3": "1e3", "!!float 3.10": "3.10",
		"|\n      a\n       b":               `"a\n b\n"`,
		"{b: [], a: {}, 1: x, '<<': [1, ~]}": `{"b":[],"a":{},"1":"x","\u003c\u003c":[1,null]}`,
		"[&a {x: 1}, {<<: *a, z: no}]":       `[{"x":1},{"z":false,"x":1}]`,
		"'{{ a }}'":                          `"{{ a }}"`,
		"!unsafe '{{ a }}'":                  `{"__ansible_unsafe":"{{ a }}"}`,
		"!unsafe 3":                          `{"__ansible_unsafe":"3"}`,
		"!unsafe {a: ['{{ b }}', 3]}":        `{"a":[{"__ansible_unsafe":"{{ b }}"},3]}`,
	} {
		spec := validSpec(t, withVariable(written))
		if got := spec.Inventory.Vars["v"]; got != want {
			t.Errorf("%s gives %s, want %s", written, got, want)
		}
		wantRoundTrip(t, spec)
	}
}

func TestDataMistakes(t *testing.T) {
	cases := []mistakeCase{
		{"wrong tag", withVariable("!!int many"), "f:9: inventory.vars.v: it is not a plain !!int"},
		{"vault", withVariable("[!vault abc]"), `f:9: inventory.vars.v[0]: the YAML tag "!vault" is not supported`},
		{"text that starts with !", withVariable("!hunter2 x"), "the YAML tag here is not supported"},
		{"curly quotes", withVariable("[“a”]"), "f:9: inventory.vars.v[0]: there are curly quotes"},
		{"unsafe hieradata", smallFile + "extraConfig: {a: !unsafe b}", "f:7: extraConfig.a: only Ansible knows the tag !unsafe"},
	}
	for _, odd := range []string{"3.10", "0644", "08", "1_000", "1e3", "0x1f", "0o17", "22:22", "1:30.5", "+1", "-0", ".5", ".5e+1", "1.", ".inf"} {
		cases = append(cases, mistakeCase{odd, withVariable("\n      - " + odd), "f:10: inventory.vars.v[0]: it could be a number or text"})
	}
	runMistakes(t, cases)
}

// A program that calls the API can send numbers that a file could not have without a tag.
func TestDataFromJSONSurvivesTheFile(t *testing.T) {
	spec := validSpec(t, smallFile)
	if err := json.Unmarshal([]byte(`{"extraConfig": {"a": [1e3, 1.50, -0, "<"], "b": null}}`), spec); err != nil {
		t.Fatal(err)
	}
	wantRoundTrip(t, spec)
}

func TestPlaceholders(t *testing.T) {
	file := edited(fullFile, "10.213.1.1", "CHANGE-ME", "10.213.2.0/24", "CHANGE-ME", "m1.large", "CHANGE-ME", "count: 3", "count: 'CHANGE-ME'")
	var mistakes *cluster.Error
	_, err := cluster.Parse("f", []byte(file))
	wantMistakes(t, err, "f:6: coordinator.address: CHANGE-ME is a placeholder", "f:11: networks[1].cidr: CHANGE-ME", "f:14: defaults.flavor: CHANGE-ME", "f:21: roles[1].count: CHANGE-ME")
	if !errors.As(err, &mistakes) || !mistakes.OnlyPlaceholders() {
		t.Errorf("%v counts as mistakes", err)
	}
	for _, wrong := range []string{file + "gossipPort: 22", "CHANGE-ME"} {
		if _, err = cluster.Parse("f", []byte(wrong)); !errors.As(err, &mistakes) || mistakes.OnlyPlaceholders() {
			t.Errorf("a placeholder hides a mistake: %v", err)
		}
	}

	sent := cluster.Bundle{Spec: *validSpec(t, smallFile)}
	sent.Spec.Roles[0].Image, sent.Spec.ExtraConfig = cluster.Placeholder, map[string]setting.Data{"a": `"CHANGE-ME"`}
	wantMistakes(t, sent.Validate(), "roles[0].image: CHANGE-ME is a placeholder", "extraConfig.a: CHANGE-ME is a placeholder")
}
