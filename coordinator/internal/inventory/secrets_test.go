package inventory

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/setting"
)

const withSecrets = `secrets: {all: {generate: 8}, group: {generate: 8}, role: {generate: 8}, unused: {generate: 8}}
inventory:
  vars:
    everywhere: '{{ secret "all" }}'
    marked: !unsafe {list: ['<{{ secret "all" }}>']}
    ansible_ssh_common_args: '-o SetEnv={{ secret "all" }}'
  groupVars: {db: {grouped: '{{ secret "group" }}'}}
roles:
  - {name: db, count: 1, inventory: {vars: {own: '{{ secret "role" }}', through: 'is {{ own }}'}}}
  - {name: web, count: 1}
`

// inventoryWith gives each secret the value, after its own name and a colon.
func inventoryWith(t *testing.T, value string) *Inventory {
	secrets := map[string][]byte{}
	for _, name := range []string{"all", "group", "role", "unused"} {
		secrets[name] = []byte(name + ":" + value)
	}
	spec, hosts := clusterOf(t, withSecrets, secrets)
	return Plain(spec, hosts, Options{KnownHosts: "/keys"})
}

func documents(t *testing.T, inv *Inventory) map[string][]byte {
	ini, err := inv.INI()
	must(t, err)
	return map[string][]byte{"list": inv.List(), "all.json": inv.JSON(), "all.yml": inv.YAML(), "all.ini": ini}
}

func TestASecretIsOnlyWhereItIsAskedFor(t *testing.T) {
	inv := inventoryWith(t, "x")
	for format, document := range documents(t, inv) {
		for secret, want := range map[string]int{"all:x": 3, "group:x": 1, "role:x": 1, "unused:x": 0, secretKey: 0} {
			if got := strings.Count(string(document), secret); got != want {
				t.Errorf("%s has %s %d times, want %d", format, secret, got, want)
			}
		}
		if !MayHoldSecret(document) {
			t.Errorf("%s is not known to hold a secret", format)
		}
	}
	if !holds(inv.Groups["db"].Vars, isSecret) || holds(inv.Groups["web"].Vars, isSecret) {
		t.Errorf("the roles' secrets are misplaced in\n%s", inv.YAML())
	}
	for format, document := range documents(t, awkwardInventory(t)) {
		if MayHoldSecret(document) {
			t.Errorf("%s is taken to hold a secret", format)
		}
	}
}

func TestINIRefusesASecretThatAnsibleWouldEvaluate(t *testing.T) {
	_, err := inventoryWith(t, "{{ 7*7 }}").INI()
	if err == nil || !strings.Contains(err.Error(), "use --format yaml") || strings.Contains(err.Error(), "7*7") {
		t.Errorf("got %v", err)
	}
}

func TestFillingLeavesTheSpecAloneAndRefusesOtherBytes(t *testing.T) {
	spec, _ := clusterOf(t, withSecrets, nil)
	secrets := map[string][]byte{"all": {'a'}, "group": {'g'}, "role": {'r'}, "unused": {0xff}}
	_, err := WithSecrets(spec, secrets)
	must(t, err)
	for _, value := range []setting.Data{
		spec.Inventory.Vars["everywhere"], spec.Inventory.GroupVars["db"]["grouped"], spec.Roles[0].Inventory.Vars["own"],
	} {
		if !strings.HasPrefix(string(value), `"{{ secret`) {
			t.Errorf("the spec now has %s", value)
		}
	}
	secrets["role"] = []byte{0xff}
	if _, err := WithSecrets(spec, secrets); err == nil || !strings.Contains(err.Error(), "the secret role is not UTF-8") {
		t.Errorf("got %v", err)
	}
}
