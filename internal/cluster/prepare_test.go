package cluster_test

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

func parseWithRoleKeys(keys string) (*cluster.Spec, error) {
	return cluster.Parse("cluster.yaml", []byte(`apiVersion: muster/v1
name: demo
coordinator: {address: 10.0.0.1}
provider: {openstack: {}}
networks: [{name: ctlplane, cidr: 10.0.0.0/24}]
roles: [{name: worker, count: 1, image: centos, flavor: small}]
defaults:
  `+strings.ReplaceAll(keys, "\n", "\n  ")))
}

func TestBringUpManualExample(t *testing.T) {
	manual, err := os.ReadFile("../../docs/prepare-nodes.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	spec, err := parseWithRoleKeys(example)
	if err != nil {
		t.Fatal(err)
	}
	if role := spec.Roles[0]; role.StepTimeout != setting.Duration(10*time.Minute) || role.Storage.Filesystem != "xfs" || role.Runtime.Name != "crio" {
		t.Errorf("role = %+v", role.Prepare)
	}
	written, err := spec.YAML()
	if err != nil {
		t.Fatal(err)
	}
	if again, err := cluster.Parse("again.yaml", written); err != nil || !reflect.DeepEqual(again, spec) {
		t.Errorf("the spec changed on its way through %s: %v", written, err)
	}
}

func TestPrepareMistakes(t *testing.T) {
	const volume = "volume: {size: 10}\n"
	for keys, key := range map[string]string{
		`stepTimeout: -1s`:                                       "stepTimeout",
		`packageManager: zypper`:                                 "packageManager",
		`packageManager: {releasever: "9 --nogpgcheck"}`:         "releasever",
		`packages: [--allow-unauthenticated]`:                    "packages[0]",
		`nodePackages: [openssh-server-]`:                        "nodePackages[0]",
		`packages: [` + strings.Repeat("a", 201) + `]`:           "packages[0]",
		`repos: [{name: ../x, url: "http://m"}]`:                 "name",
		`repos: [{name: a, url: "http://m\ngpgcheck=0"}]`:        "url",
		`repos: [{name: a, url: "https://me:hush@m"}]`:           "url",
		`repos: [{name: a, url: "ftp://m"}]`:                     "url",
		`repos: [{name: a, url: "http://m", caFile: c}]`:         "caFile",
		`repos: [{name: a, url: "http://m", components: [x]}]`:   "components",
		`repos: [{name: a, url: "http://m", suite: "a\ndeb b"}]`: "suite",
		`repos: [&r {name: a, url: "http://m"}, *r]`:             "name",
		`storage: /var/lib/docker`:                               "storage",
		volume + `storage: /var`:                                 "storage",
		volume + `storage: /etc/x`:                               "storage",
		volume + `storage: /data/../etc`:                         "storage",
		volume + `storage: "/a b"`:                               "storage",
		volume + `storage: {path: /data, filesystem: zfs}`:       "filesystem",
		volume + `storage: {path: /data, options: ["rw 0 0"]}`:   "options[0]",
		volume + `storage: {filesystem: xfs}`:                    "storage",
		`kernel: {modules: [-r]}`:                                "modules[0]",
		`kernel: {sysctls: {../x: 1}}`:                           "sysctls",
		`kernel: {sysctls: {vm.x: "1\nvm.y = 2"}}`:               "sysctls",
		`kernel: {selinuxBooleans: {a=b: true}}`:                 "selinuxBooleans",
		`runtime: rkt`:                                           "runtime",
		`aws: {accessKeyID: AKIA1}`:                              "aws",
		`aws: {accessKeyID: hush/hush, secretAccessKeyFile: s}`:  "accessKeyID",
		`firewall: {block: true, skip: true}`:                    "skip",
		`firewall: {trustedInterfaces: ['a" accept']}`:           "trustedInterfaces[0]",
	} {
		_, err := parseWithRoleKeys(keys)
		var mistakes *cluster.Error
		if !errors.As(err, &mistakes) || len(mistakes.Problems) != 1 || !strings.Contains(mistakes.Problems[0].Path, key) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want one mistake at %s", keys, err, key)
		}
	}
}
