//go:build real

package userdata

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

// consume has cloud-init take in each user-data as it does at boot, in a process and a directory of its own, and prints
// the outcomes. It runs no module, so it needs no boot.
const consume = `
import base64, copy, glob, json, os, shutil, sys, tempfile, traceback
from cloudinit import distros, stages, util
from cloudinit.distros import ug_util
from cloudinit.sources import DataSourceNone

def outcome(case):
    shutil.rmtree("/tmp/made", ignore_errors=True)
    os.mkdir("/tmp/made")
    for name, text in (case["Served"] or {}).items():
        util.write_file("/tmp/" + name, text)
    root = tempfile.mkdtemp()
    init = stages.Init()
    init.read_cfg()
    init._cfg["system_info"]["paths"].update(cloud_dir=root, run_dir=root)
    init._cfg["datasource"] = {"None": {
        "userdata_raw": base64.b64decode(case["UserData"]), "metadata": {"local-hostname": "from-cloud.novalocal"}}}
    init.datasource = DataSourceNone.DataSourceNone(init.cfg, init.distro, init.paths)
    init._reset = lambda *args: None
    init.paths.datasource = init.datasource
    init.initialize()
    init.datasource.get_data()
    init.instancify()
    init.update()
    init.consume_data()

    result = util.read_conf(root + "/instance/cloud-config.txt")
    users, _ = ug_util.normalize_users_groups(copy.deepcopy(result), init.distro)
    names = util.get_hostname_fqdn(result, init.cloudify())[:2]
    scripts = sorted(glob.glob(root + "/instance/scripts/*"))
    result.update(
        accounts={name: {key: user[key] for key in ("default", "sudo", "ssh_authorized_keys") if user.get(key)}
                  for name, user in users.items()},
        hostnames=[distros.fetch(name)(name, {}, init.paths)._select_hostname(*names) for name in ("debian", "rhel")],
        scripts=[open(path, "rb").read().decode("utf-8").strip().split("\n")[-1] for path in scripts[1:]],
        made=sorted(os.listdir("/tmp/made")),
        firstScript=os.path.basename(scripts[0]),
        joined=os.path.exists(root + "/instance/muster-joined"),
        failures="".join(open(path).read() for path in glob.glob(root + "/instance/muster-failures")))
    return result

for case in json.load(sys.stdin):
    if os.fork() == 0:
        try:
            result = outcome(case)
        except Exception:
            result = {"failures": traceback.format_exc()}
        print(json.dumps(result))
        sys.stdout.flush()
        os._exit(0)
    os.wait()
`

func TestRealCloudInitJoinsTheParts(t *testing.T) {
	type given struct {
		UserData []byte
		Served   map[string]string
	}
	var all []given
	for _, c := range joinCases {
		data, err := Build(c.input())
		must(t, err)
		all = append(all, given{data, c.served})
	}
	input, err := json.Marshal(all)
	must(t, err)
	output, err := cli(string(input), "run", "--rm", "-i", "--network", "none", "--label", "muster.test=1", nodeImage,
		"sh", "-c", `python3 -c "$0" 2>/tmp/log || cat /tmp/log`, consume)
	must(t, err)
	outcomes := strings.Split(output, "\n")
	if len(outcomes) != len(joinCases) {
		t.Fatalf("got %d outcomes for %d cases:\n%s", len(outcomes), len(joinCases), output)
	}
	for i, c := range joinCases {
		t.Run(c.name, func(t *testing.T) { c.check(t, outcomes[i]) })
	}
}

func (c joinCase) check(t *testing.T, outcome string) {
	var got map[string]any
	must(t, yaml.Unmarshal([]byte(outcome), &got))
	failures, _ := got["failures"].(string)
	lines := 0
	if c.failure != "" {
		lines = 1
	}
	if strings.Count(failures, "\n") != lines || !strings.Contains(failures, c.failure) || strings.Contains(failures, "s3cret") {
		t.Fatalf("the failures are %q, want %q", failures, c.failure)
	}
	_, hasHandler := unpack(t, c.input())[handlerName]
	want := map[string]any{"firstScript": setupName, "joined": hasHandler}
	must(t, yaml.Unmarshal([]byte(c.want), &want))
	for key, value := range want {
		if diff := cmp.Diff(value, got[key]); diff != "" {
			t.Errorf("%s: %s", key, diff)
		}
	}
}
