//go:build bench

// Command scale measures one real coordinator with thousands of simulated agents. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/muster/muster/pkg/client"
	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

var profiles = flag.String("profiles", "", "write the coordinator's profiles into this directory")

func main() {
	nodes := flag.Int("nodes", 5000, "the larger size, from 40; the smaller is a tenth")
	held := flag.String("hold", "", "only bring the nodes up in this state directory, say so, and keep them until standard input ends")
	served := flag.String("serve", "", "be the coordinator of this state directory")
	templated := flag.Bool("templated", false, "measure a role whose template lists all its nodes")
	stores := flag.Bool("stores", false, "compare an apply on etcd with one on the daemon's own store")
	rig.Main(func(ctx context.Context) error {
		if *served != "" {
			return serve(ctx, *served)
		} else if *held != "" {
			return hold(ctx, *held, *nodes)
		} else if *templated {
			return compareTemplated(ctx, *nodes)
		} else if *stores {
			return compareStores(ctx, *nodes)
		}
		return compare(ctx, *nodes)
	})
}

// figures are those of one size.
type figures struct {
	nodes                       int
	apply, cpu, restart, memory sample.Series
}

func newFigures(nodes int) *figures {
	return &figures{nodes, sample.Series{Name: "apply, until all are ready, s"}, sample.Series{Name: "the coordinator's CPU time for that, s"},
		sample.Series{Name: "a restart, until all are heard again, s"}, sample.Series{Name: "the coordinator's peak memory, MB"}}
}

func compare(ctx context.Context, nodes int) error {
	small, large := newFigures(nodes/10), newFigures(nodes)
	for range *rig.Rounds {
		if err := errors.Join(small.measure(ctx), large.measure(ctx)); err != nil {
			return err
		}
	}
	for _, f := range []*figures{small, large} {
		sample.Print(fmt.Sprintf("One coordinator, %d simulated agents", f.nodes), &f.apply, &f.cpu, &f.restart, &f.memory)
	}
	sample.AtMost("cost of ten times the nodes", large.apply.Median()/small.apply.Median(), 12)
	sample.AtMost("the restart against the apply", large.restart.Median()/large.apply.Median(), 1)
	sample.AtMost("memory, MB", large.memory.Median(), 500)
	return nil
}

const clusterFile = `apiVersion: muster/v1
name: big
provider: {process: {}}
networks: [{name: ctlplane, cidr: 127.40.0.0/16}, {name: internal_api, cidr: 127.41.0.0/16}]
roles:
  - {name: bootstrap, kind: bootstrap, count: 1, ignition: {file: node.ign}, serve: {master: node.ign, worker: node.ign}}
  - {name: master, kind: master, count: 3}
  - {name: worker, kind: worker, count: %d}
`

func fileOf(nodes int) string { return fmt.Sprintf(clusterFile, nodes-4) }

// bringUp starts a coordinator, and times its apply.
func bringUp(ctx context.Context, dir, contents string, nodes int, flags ...string) (c coordinator, took time.Duration, err error) {
	file := filepath.Join(dir, "cluster.yaml")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(file, []byte(contents), 0o600),
		os.WriteFile(filepath.Join(dir, "node.ign"), []byte(`{"ignition": {"version": "3.2.0"}}`), 0o600)); err != nil {
		return c, 0, err
	}
	c, err = startCoordinator(ctx, dir, flags...)
	if err != nil {
		return c, 0, err
	}
	if err := awaitRoster(ctx, dir, 0); err != nil {
		return c, 0, err
	}
	began := time.Now()
	if output, err := exec.CommandContext(ctx, filepath.Join(*rig.Bin, "muster"), "apply", "-f", file, "--yes", "--state-dir", dir).CombinedOutput(); err != nil {
		return c, 0, fmt.Errorf("cannot apply %d nodes: %w\n%s", nodes, err, output[max(0, len(output)-2000):])
	}
	return c, time.Since(began), awaitRoster(ctx, dir, nodes)
}

func hold(ctx context.Context, dir string, nodes int) error {
	c, _, err := bringUp(ctx, dir, fileOf(nodes), nodes)
	if err != nil {
		return err
	}
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin)
	_, _, stopErr := c.stop()
	return errors.Join(err, stopErr)
}

func (f *figures) measure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "muster-scale-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	first, took, err := bringUp(ctx, dir, fileOf(f.nodes), f.nodes)
	if err != nil {
		return err
	}
	cpu, peak, err := first.stop()
	if err != nil {
		return err
	}
	f.apply.AddTime(took)
	f.cpu.AddTime(cpu)

	began := time.Now()
	second, err := startCoordinator(ctx, dir)
	if err != nil {
		return err
	}
	err = awaitRoster(ctx, dir, f.nodes)
	f.restart.AddTime(time.Since(began))
	_, secondPeak, stopErr := second.stop()
	f.memory.Add(max(peak, secondPeak))
	return errors.Join(err, stopErr)
}

// awaitRoster returns once the daemon has heard each of so many nodes since it started, and all are ready.
func awaitRoster(ctx context.Context, stateDir string, nodes int) error {
	muster := client.New(stateDir)
	return rig.Poll(ctx, "the roster settles", 20*time.Millisecond+time.Duration(nodes)*100*time.Microsecond, func() bool {
		status, err := muster.Status(ctx, 0)
		return err == nil && len(status.Nodes) == nodes && status.Settled()
	})
}
