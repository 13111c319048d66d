package process

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestSavedPlansAndUndo(t *testing.T) {
	f := start(t)
	file := func(count int, contents string) string {
		return f.file("roles: [{name: Worker, count: %d, rollout: {minReady: 1ms}, files: [{path: /etc/app, content: %s}]}]", count, contents)
	}
	const first = "demo-worker-0"
	save := func(contents string) {
		f.Write("cluster.yaml", contents)
		f.Run("plan", "-f", "cluster.yaml", "--out", "saved")
	}
	type outcome struct {
		OK, Approved bool
		Error        string
		Nodes        []harness.Node
	}
	applySaved := func(flags ...string) (o outcome) {
		result := f.Try(append([]string{"apply", "--plan", "saved", "-o", "json"}, flags...)...)
		must(f.T, json.Unmarshal([]byte(result.Stdout), &o))
		must(f.T, equal(result.Code == 0, o.OK))
		return o
	}

	f.Stage("a saved plan is private, and is applied as it was", func() {
		save(file(2, "one"))
		info, err := os.Stat(filepath.Join(f.Dir, "saved"))
		must(f.T, err)
		must(f.T, equal(info.Mode(), 0o600))
		f.Refuses([]string{"plan", "-f", "cluster.yaml", "--out", "cluster.yaml"}, "is not a saved plan")
		f.Write("cluster.yaml", file(1, "unreviewed"))
		o := applySaved()
		must(f.T, equal(o.OK && o.Approved && len(o.Nodes) == 2, true))
		must(f.T, equal(f.read(first, "etc/app"), "one"))
	})
	f.Stage("it is refused once the spec or the cloud has moved", func() {
		harness.Contains(f.T, applySaved().Error, "out of date", "revision 0")
		save(file(2, "two"))
		f.Run("replace", "--role", "Worker", first, "--yes")
		o := applySaved()
		harness.Contains(f.T, o.Error, "out of date")
		must(f.T, equal(o.Approved, false))
		must(f.T, equal(f.read(first, "etc/app"), "one"))
	})
	f.Stage("it deletes only with leave", func() {
		save(file(1, "two"))
		harness.Contains(f.T, applySaved().Error, "--allow-delete")
		must(f.T, equal(applySaved("--allow-delete").OK, true))
	})
	f.Stage("undo goes back, and a second one forth", func() {
		f.Run("replace", first, "--yes")
		f.Run("rollout", "pause")
		f.Try("replace", first, "--yes")
		harness.Contains(f.T, f.Run("rollout", "undo", "--yes"), "now keeps it")
		f.Run("rollout", "resume")
		f.Run("rollout", "undo", "--yes")
		must(f.T, equal(f.read(first, "etc/app")+" "+f.generations(), "one worker-0#3 worker-1#2"))
		f.Refuses([]string{"rollout", "undo", "--yes"}, "--allow-delete")
		f.Run("rollout", "undo", "--yes", "--allow-delete")
		f.PlanIsEmpty()
	})
	f.Stage("the example pipeline works", func() {
		deploy, err := filepath.Abs("../../examples/pipeline/deploy")
		must(f.T, err)
		job := func(name string, variables ...string) harness.Result {
			path := "PATH=" + filepath.Dir(harness.Muster) + ":" + os.Getenv("PATH")
			return f.TryProgram("", slices.Concat([]string{"env", path, "PLANS=plans", "RUN=7"}, variables, []string{deploy, name})...)
		}
		f.Write("cluster.yaml", file(0, "two"))
		f.Output("check", job("check"))
		harness.Contains(f.T, f.Output("plan", job("plan")), "delete server "+first)
		harness.Contains(f.T, job("apply").Stderr, "--allow-delete")
		f.Output("apply", job("apply", "ALLOW_DELETE=1"))
		must(f.T, equal(len(f.Nodes()), 0))
	})
}
