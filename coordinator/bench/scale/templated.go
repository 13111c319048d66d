//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

// templatedFile takes the count, and what follows each peer's address. No two nodes get the same text, or the same list.
const templatedFile = `apiVersion: muster/v1
name: big
provider: {process: {}}
networks: [{name: ctlplane, cidr: 127.40.0.0/16}, {name: internal_api, cidr: 127.41.0.0/16}]
roles:
  - name: peer
    count: %d
    files:
      - path: /etc/peers
        template: |
          {{ .Node.Name }}
          {{ range .Roles.peer }}{{ if ne .Name $.Node.Name }}{{ .Address }}%s
          {{ end }}{{ end -}}
`

// linesReceived is of all the files that the agents have been sent.
var linesReceived atomic.Int64

// question is a file to plan against the running cluster.
type question struct {
	name   string
	added  int
	suffix string
	// answer is in the plan.
	answer string
}

var questions = []question{
	{name: "an unchanged file", answer: "No changes"},
	{name: "one more node", added: 1, answer: "/etc/peers: new contents"},
	{name: "an edit of the template", suffix: ":7000", answer: "/etc/peers: new contents"},
}

// templatedFigures are those of one size. plans has a series for each question.
type templatedFigures struct {
	nodes              int
	apply, cpu, memory sample.Series
	plans              []*sample.Series
}

func newTemplatedFigures(nodes int) *templatedFigures {
	f := &templatedFigures{
		nodes:  nodes,
		apply:  sample.Series{Name: "apply, until all are ready, s"},
		cpu:    sample.Series{Name: "the coordinator's CPU time, with the plans, s"},
		memory: sample.Series{Name: "the coordinator's peak memory, MB"},
	}
	for _, q := range questions {
		f.plans = append(f.plans, &sample.Series{Name: "a plan of " + q.name + ", s"})
	}
	return f
}

func compareTemplated(ctx context.Context, nodes int) error {
	small, large := newTemplatedFigures(nodes/10), newTemplatedFigures(nodes)
	for range *rig.Rounds {
		if err := errors.Join(small.measure(ctx), large.measure(ctx)); err != nil {
			return err
		}
	}
	for _, f := range []*templatedFigures{small, large} {
		all := append([]*sample.Series{&f.apply, &f.cpu, &f.memory}, f.plans...)
		sample.Print(fmt.Sprintf("A templated role, %d simulated agents", f.nodes), all...)
	}
	for i, q := range questions {
		sample.AtMost("ten times the nodes, for "+q.name, large.plans[i].Median()/small.plans[i].Median(), 12)
	}
	return nil
}

func (f *templatedFigures) measure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "muster-scale-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	linesReceived.Store(0)
	c, took, err := bringUp(ctx, dir, fmt.Sprintf(templatedFile, f.nodes, ""), f.nodes)
	if err != nil {
		return err
	}
	f.apply.AddTime(took)
	if got, want := linesReceived.Load(), int64(f.nodes*f.nodes); got != want {
		return fmt.Errorf("%d nodes got %d lines in all, and not %d", f.nodes, got, want)
	}
	err = f.plan(ctx, dir)
	cpu, peak, stopErr := c.stop()
	f.cpu.AddTime(cpu)
	f.memory.Add(peak)
	return errors.Join(err, stopErr)
}

// plan times whole runs of "muster plan". The questions take turns, so that none meets what the last has left in a cache.
func (f *templatedFigures) plan(ctx context.Context, dir string) error {
	const repeats = 5
	file := filepath.Join(dir, "next.yaml")
	for range repeats {
		for i, q := range questions {
			if err := os.WriteFile(file, fmt.Appendf(nil, templatedFile, f.nodes+q.added, q.suffix), 0o600); err != nil {
				return err
			}
			began := time.Now()
			output, err := exec.CommandContext(ctx, filepath.Join(*rig.Bin, "muster"), "plan", "-f", file, "--state-dir", dir).CombinedOutput()
			f.plans[i].AddTime(time.Since(began))
			if err != nil || !strings.Contains(string(output), q.answer) {
				return errors.Join(err, fmt.Errorf("the plan of %s should say %q:\n%.2000s", q.name, q.answer, output))
			}
		}
	}
	return nil
}
