package process

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/test/harness"
)

var recordAs = flag.String("record", "", "add what this version stores to testdata/formats, under this name")

// formatsRange is in every recording.
const formatsRange = 29

// reserveFormatsRange waits until no other run of these tests on this machine has the range. A listening port is the lock.
func reserveFormatsRange(t *testing.T) {
	c := harness.New(t)
	c.Patience *= 5
	c.Eventually("the recordings' addresses are free", func() error {
		lock, err := net.Listen("tcp", fmt.Sprintf("127.%d.0.254:7000", formatsRange))
		if err == nil {
			t.Cleanup(func() { lock.Close() })
		}
		return err
	})
}

func (f fleet) tar(args ...string) {
	f.T.Helper()
	must(f.T, harness.Capture(exec.Command("tar", append([]string{"-C", f.Dir}, args...)...)).Err())
}

// record keeps a stopped cluster: its files, its store, a backup and each agent's state. Its keys guard nothing.
func record(t *testing.T, path string) {
	if _, err := os.Stat(path); err == nil {
		t.Fatalf("%s exists, and a recording is never changed", path)
	}
	f := prepare(t, formatsRange, 0)
	// The store and the backup keep a copy of the agent, so that has to be small.
	must(t, os.Symlink(harness.Agent, filepath.Join(f.Dir, "agent")))
	f.Serve("--agent", f.BrokenAgent("0.0.1", `exec "$HOME/../../../agent" "$@"`))
	f.Apply(f.openshift(1, 1, 3))
	f.Run("replace", "demo-worker-1", "--yes")
	f.Apply(f.openshift(1, 1, 2), "--allow-delete")
	f.install("demo-worker-0")
	f.Await("demo-worker-0", "is installed", func(n harness.Node) bool { return !n.New })
	must(t, os.RemoveAll(f.path("demo-worker-0", "etc/origin"))) // only the agent's state knows now
	f.Run("rotate")
	f.Run("backup", "backup.tgz")
	f.Write("nodes.json", f.Run("nodes", "-o", "json"))
	nodes := f.Nodes()
	f.Stop(syscall.SIGTERM)
	for _, n := range nodes {
		f.kill(n.Name)
	}
	f.tar("--create", "--gzip", "--file", path, "--owner=0", "--group=0", "--numeric-owner", "--exclude=*.log", "--exclude=./agent", "--exclude=./agent-*", ".")
}

func TestEveryRecordedFormatOpens(t *testing.T) {
	t.Parallel()
	reserveFormatsRange(t)
	dir, err := filepath.Abs("testdata/formats")
	must(t, err)
	if *recordAs != "" {
		t.Run("record", func(t *testing.T) { record(t, filepath.Join(dir, *recordAs+".tar.gz")) })
	}
	recordings, err := filepath.Glob(filepath.Join(dir, "*.tar.gz"))
	must(t, err)
	must(t, equal(len(recordings) > 0, true))
	for _, path := range recordings {
		for _, from := range []string{"store", "backup"} {
			t.Run(filepath.Base(path)+"/"+from, func(t *testing.T) { reopen(t, path, from == "backup") })
		}
	}
}

func reopen(t *testing.T, path string, fromBackup bool) {
	f := prepare(t, formatsRange, 0)
	f.tar("--extract", "--no-same-owner", "--file", path)
	must(t, os.Symlink(harness.Agent, filepath.Join(f.Dir, "agent"))) // the recorded agent is a script that runs it
	var want []harness.Node
	data, err := os.ReadFile(filepath.Join(f.Dir, "nodes.json"))
	must(t, err)
	must(t, json.Unmarshal(data, &want))
	if fromBackup {
		must(t, os.Remove(filepath.Join(f.StateDir, "muster.db")))
		must(t, os.RemoveAll(filepath.Join(f.StateDir, "agents")))
		f.Run("restore", "backup.tgz")
	}
	f.Serve()
	harness.Contains(t, f.Run("events"), "approved revision 1", "deleted server demo-worker-2")
	steps, logs := f.stepRecords(), map[string]string{}
	for _, n := range want {
		logs[n.Name] = f.runAgent(f.path(n.Name))
		must(t, os.Symlink(logs[n.Name], f.path(n.Name, "agent.log"))) // for muster logs
	}
	f.awaitUplinks("bootstrap-0#1 master-0#1 worker-0#1 worker-1#2")
	f.awaitMembers("demo-worker-0", len(want))
	got := f.Nodes()
	for i := range got {
		// These two tell of the agent that runs now, and not of what was stored.
		got[i].AgentVersion, got[i].BootID = want[i].AgentVersion, want[i].BootID
		log, err := os.ReadFile(logs[got[i].Name])
		must(t, err)
		must(t, equal(strings.Contains(string(log), "enrolled"), false))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the roster differs:\n%s", diff)
	}
	must(t, equal(f.stepRecords(), steps))
	f.PlanIsEmpty()
	f.Apply(f.openshift(1, 1, 3))
	must(t, equal(f.read("demo-worker-2", "etc/kind"), "worker"))
}
