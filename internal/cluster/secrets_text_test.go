package cluster_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

func TestASecretInAVariableMustBeText(t *testing.T) {
	const roles = "secrets: {key: {file: key}}\nroles: [{name: a, count: 1}]\n"
	for more, want := range map[string]string{
		"": "",
		`inventory: {vars: {k: '{{ secret "key" }}'}}`: `inventory.vars.k: the secret "key" is not UTF-8 text`,
	} {
		b := cluster.Bundle{Spec: *parseRoles(t, roles+more), Files: map[setting.File][]byte{"key": {0x80, 0x81}}}
		err := b.Validate()
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("with %q: got %v, want %q", more, err, want)
		}
	}
}

func TestAFileWithoutSecretsMayCarryAnotherToolsReference(t *testing.T) {
	spec := parseRoles(t, "roles: [{name: a, count: 1}]\n"+`inventory: {vars: {k: !unsafe '{{ secret "kv/db" }} {{ .Key }}'}}`)
	vars := spec.Inventory.Vars
	if got := cluster.WithSecrets(vars, nil, strings.Clone); got["k"] != vars["k"] {
		t.Errorf("it became %s", got["k"])
	}
}
