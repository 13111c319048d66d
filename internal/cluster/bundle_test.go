package cluster_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// clusterDir writes a cluster file beside files that each hold their own name, and returns its path.
func clusterDir(t *testing.T, file string, others ...string) string {
	t.Helper()
	dir := t.TempDir()
	err := os.WriteFile(filepath.Join(dir, "c.yaml"), []byte(file), 0o600)
	for _, name := range others {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "c.yaml")
}

func TestLoadReadsNamedFiles(t *testing.T) {
	ca := filepath.Join(filepath.Dir(clusterDir(t, "", "ca.pem")), "ca.pem")
	b, err := cluster.Load(clusterDir(t, fullFile+"endpoint: {caFile: "+ca+"}", "bootstrap.ign", "master.ign", "worker.ign", "unnamed"))
	if err != nil {
		t.Fatal(err)
	}
	want := map[setting.File][]byte{
		"bootstrap.ign": []byte("bootstrap.ign"), "master.ign": []byte("master.ign"), "worker.ign": []byte("worker.ign"), setting.File(ca): []byte("ca.pem"),
	}
	if diff := cmp.Diff(want, b.Files); diff != "" {
		t.Error(diff)
	}
}

func TestFilesOfPrepareKeys(t *testing.T) {
	b, err := cluster.Load(clusterDir(t, oneRole(`ignition: {file: a.ign}, runtime: {name: docker, configFile: daemon.json},
  repos: [{name: one, url: "https://a.test", gpgKey: key}, {name: two, url: "https://b.test", gpgKey: key, caFile: ca}]`), "a.ign", "daemon.json", "key", "ca"))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]setting.File{"ca", "daemon.json", "key"}, b.Spec.Roles[0].NodeFiles()); diff != "" || len(b.Files) != 4 {
		t.Errorf("read %d files, want 4\n%s", len(b.Files), diff)
	}
}

func TestLoadRefusesFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("its inputs are large")
	}
	path := clusterDir(t, fileHead+`- {name: a, count: 1, ignition: {file: none}}
- {name: b, count: 1, ignition: {file: .}}
- {name: c, count: 1, ignition: {file: pipe}}
- {name: d, count: 1, ignition: {file: ~/a.ign}}
- {name: e, count: 1, ignition: {file: over}}
- {name: f, count: 1, ignition: {file: full}}
- {name: g, count: 1, ignition: {file: full}}
- {name: h, count: 1, ignition: {file: full2}}
- {name: i, count: 1, ignition: {file: last}}
- {name: j, count: -1}
`, "over", "full", "full2", "last")
	t.Chdir(filepath.Dir(path))
	if err := errors.Join(syscall.Mkfifo("pipe", 0o600), os.Truncate("over", 32<<20+1), os.Truncate("full", 32<<20), os.Truncate("full2", 32<<20)); err != nil {
		t.Fatal(err)
	}
	_, err := cluster.Load("c.yaml")
	wantMistakes(t, err,
		"c.yaml:6: roles[0].ignition.file: cannot read none: there is no such file",
		"c.yaml:7: roles[1].ignition.file: cannot read .: it is a directory",
		"c.yaml:8: roles[2].ignition.file: cannot read pipe: it is a directory, a pipe or a device",
		"c.yaml:9: roles[3].ignition.file: cannot read ~/a.ign: ~ is not expanded",
		"c.yaml:10: roles[4].ignition.file: cannot read over: it is larger than 32 MiB",
		"c.yaml:14: roles[8].ignition.file: cannot read last: the files come to more than 64 MiB",
		"c.yaml:15: roles[9].count")

	if _, err := cluster.Load("none.yaml"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Load of no file = %v", err)
	}
}

func TestValidateBundleFromJSON(t *testing.T) {
	const sent = `{"spec": {"apiVersion": "muster/v1", "name": "demo", "provider": {"process": {}},
		"networks": [{"name": "ctlplane", "cidr": "127.9.0.0/24"}],
		"roles": [{"name": "a", "count": 1, "ignition": {"file": "a.ign"}}]}, "files": {"a.ign": ""}}`
	received := func(text string) *cluster.Bundle {
		var b cluster.Bundle
		if err := json.Unmarshal([]byte(text), &b); err != nil {
			t.Fatal(err)
		}
		return &b
	}
	b := received(sent)
	if err := b.Validate(); err != nil {
		t.Fatal(err)
	}
	spec, _ := json.Marshal(received(sent).Spec)
	if diff := cmp.Diff(validSpec(t, string(spec)), &b.Spec, byAddress); diff != "" || b.Spec.GossipPort != 7846 {
		t.Errorf("Validate and Parse fill in different defaults: %s", diff)
	}
	b.Files["a.ign"] = make([]byte, 64<<20+1)
	wantMistakes(t, b.Validate(), "larger than 32 MiB", "more than 64 MiB")
	wantMistakes(t, received(edited(sent, `"a.ign": ""`, "", "1,", "-1,")).Validate(),
		"roles[0].count: must be 0 or more", `roles[0].ignition.file: the contents of "a.ign" were not sent`)
	wantMistakes(t, received("{}").Validate(), "networks: ", "roles: ", "apiVersion: ", "name: ", "provider: ")
}
