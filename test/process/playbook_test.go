package process

import (
	"os"
	"path/filepath"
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
