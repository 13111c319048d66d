package accounts_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/agent/internal/ignition/accounts"
)

func TestPlan(t *testing.T) {
	db := accounts.Parse([]byte("root:x:0:0::/root:/bin/sh\ncore:x:1000:1000:Core:/home/core:/bin/sh\nbroken\n"),
		[]byte("root:x:0:\nwheel:x:10:core\netcd:x:50:\ncore:x:1000:\n"), []byte("core:OLD:1::::::\n"), nil)
	for passwd, want := range map[string]string{
		`"users": [{"name": "core", "uid": 1000, "gecos": "Core", "groups": ["10"], "primaryGroup": "core", "passwordHash": "OLD"}]`: "",
		`"users": [{"name": "core", "shell": "/bin/bash", "groups": ["etcd"], "passwordHash": "NEW"}]`:                               "usermod --shell /bin/bash --groups etcd core;chpasswd --encrypted<core:NEW\n;",
		`"users": [{"name": "ann", "groups": ["team"], "passwordHash": "NEW"}], "groups": [{"name": "team", "gid": 7, "passwordHash": "NEW"}]`: "groupadd --password * --gid 7 team;" +
			"chgpasswd --encrypted<team:NEW\n;useradd --groups team --password * --create-home ann;chpasswd --encrypted<ann:NEW\n;",
		`"users": [{"name": "etcd", "system": true, "noCreateHome": true}]`:                                     "useradd --gid etcd --password * --no-create-home --system etcd;",
		`"users": [{"name": "core", "shouldExist": false}], "groups": [{"name": "core", "shouldExist": false}]`: "userdel --remove core;groupdel core;",
		`"users": [{"name": "gone", "shouldExist": false}], "groups": [{"name": "wheel"}]`:                      "",
		`"users": [{"name": "ann", "groups": ["docker"]}]`:                                                      "user ann: this host has no group docker; add it under passwd.groups",
		`"users": [{"name": "ann", "uid": 1000}]`:                                                               "user ann: id 1000 belongs to user core on this host; choose another",
		`"users": [{"name": "root", "shouldExist": false}]`:                                                     "user root: muster does not remove a user with id 0",
		`"groups": [{"name": "team", "gid": 10}]`:                                                               "group team: id 10 belongs to group wheel on this host; choose another",
		`"groups": [{"name": "core", "shouldExist": false}]`:                                                    "group core: it is the primary group of user core, so it cannot be removed",
	} {
		var config types.Passwd
		if err := json.Unmarshal([]byte("{"+passwd+"}"), &config); err != nil {
			t.Fatal(err)
		}
		actions, _, err := accounts.Plan(db, config)
		got := ""
		for _, action := range actions {
			got += strings.TrimSuffix(action.Program+" "+strings.Join(action.Args, " ")+"<"+action.Stdin, "<") + ";"
		}
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s:\n got %q\nwant %q", passwd, got, want)
		}
	}
}
