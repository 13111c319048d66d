package process

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestOnePlaybookAtATimeAndOnlyAWholeOneCounts(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(1))
	f.Refuses([]string{"playbook", "--dir", "."}, "cannot find the prerequisites playbook")
	f.Refuses([]string{"playbook", "site.yml"}, "muster picks the playbooks itself")
	f.Write("prerequisites.yml", "")
	f.Write("deploy_cluster.yml", "")
	// In place of Ansible, this tries a second run from within the first.
	program := filepath.Join(f.Dir, "nested")
	must(t, os.WriteFile(program, []byte("#!/bin/sh\n! '"+harness.Muster+"' playbook --dir . 2>&1\n"), 0o700))
	run := []string{"playbook", "--dir", ".", "--ansible-playbook", program}

	result := f.Try(append(run, "--", "--check")...)
	must(t, result.Err())
	harness.Contains(t, result.Stdout+result.Stderr, "another muster playbook is running", "not a whole run")
	f.install("demo-worker-0")
	f.Run(run...)
	f.awaitGroup("new_nodes")
	harness.Contains(t, f.Run("events"), "began the install playbook for demo-worker-0", "installed demo-worker-0")
}

// playbooks runs muster playbook with a program that stands in for Ansible, and returns the playbooks that it was given.
// The program leaves what an installed node has on each of these, and fails on the playbook that failing names.
func (f fleet) playbooks(failing string, nodes ...string) string {
	f.T.Helper()
	program, log := filepath.Join(f.Dir, "ansible"), filepath.Join(f.Dir, "played")
	f.Write("played", "")
	script := "#!/bin/sh\nbasename \"$3\" >>'" + log + "'\n[ \"$(basename \"$3\")\" != '" + failing + "' ]\n"
	must(f.T, os.WriteFile(program, []byte(script), 0o700))
	args := []string{"playbook", "--dir", ".", "--ansible-playbook", program}
	for _, name := range []string{"prerequisites", "install", "master-scaleup", "node-scaleup", "etcd-scaleup"} {
		f.Write(name, "")
		args = append(args, "--"+name, name)
	}
	if result := f.Try(args...); (result.Err() != nil) != (failing != "") {
		f.T.Fatalf("muster playbook: %+v", result)
	}
	for _, node := range nodes {
		f.install(node)
	}
	f.awaitGroup("new_nodes")
	played, err := os.ReadFile(log)
	must(f.T, err)
	return strings.Join(strings.Fields(string(played)), " ")
}

func TestEtcdsMembersAreTrackedByThemselves(t *testing.T) {
	const m0, m1, e0 = "demo-m-0", "demo-m-1", "demo-e-0"
	f := start(t)
	f.Apply(f.file("roles: [{name: m, kind: master, count: 1}, {name: e, hostType: etcd, count: 0}]"))
	must(t, equal(f.playbooks("", m0), "prerequisites install"))

	f.Run("scale", "m", "2", "--yes")
	must(t, equal(f.playbooks("etcd-scaleup", m1), "prerequisites master-scaleup etcd-scaleup"))
	f.awaitGroup("new_masters")
	f.awaitGroup("etcd", m0)
	f.awaitGroup("new_etcd", m1)
	must(t, equal(f.playbooks(""), "etcd-scaleup"))
	f.awaitGroup("new_etcd")

	f.Run("replace", m0, "--yes", "--skip-membership")
	must(t, equal(f.playbooks("", m0), "prerequisites master-scaleup etcd-scaleup"))
	f.awaitGroup("masters", m1, m0)

	// The masters stay members when the first host of that type comes. This one is then installed by hand.
	f.Run("scale", "e", "1", "--yes")
	f.awaitGroup("etcd", m1, m0)
	f.awaitGroup("new_etcd", e0)
	must(t, os.MkdirAll(f.path(e0, "var/lib/etcd/member"), 0o700))
	f.awaitGroup("etcd", m1, m0, e0)
	must(t, equal(f.playbooks(""), ""))
}
