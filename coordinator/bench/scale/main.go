//go:build bench

// Command scale measures one real coordinator with thousands of simulated agents. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/pkg/client"
	"github.com/muster/muster/test/bench/sample"
)

type options struct {
	bin, profiles string
	nodes, rounds int
}

func main() {
	var o options
	flag.StringVar(&o.bin, "bin", "bin", "where muster and muster-agent are")
	flag.StringVar(&o.profiles, "profiles", "", "write the coordinator's profiles into this directory")
	flag.IntVar(&o.nodes, "nodes", 5000, "the larger size; the smaller is a tenth")
	flag.IntVar(&o.rounds, "rounds", 3, "how often to run each size")
	stateDir := flag.String("serve", "", "be the coordinator of this state directory")
	flag.Parse()
	var err error
	if *stateDir != "" {
		err = serve(o, *stateDir)
	} else {
		err = compare(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

// figures are one run's: times in milliseconds, and memory in MB.
type figures map[string]int64

var rows = []string{"apply, ms", "coordinator's CPU, ms", "inventory --list, ms", "restart, ms", "peak memory, MB"}

func compare(o options) error {
	sizes, all := []int{o.nodes / 10, o.nodes}, map[int][]figures{}
	for range o.rounds {
		for _, size := range sizes {
			run, err := measure(o, size)
			if err != nil {
				return fmt.Errorf("with %d nodes: %w", size, err)
			}
			all[size] = append(all[size], run)
		}
	}
	fmt.Printf("%-22s %24d %24d %6s\n", "nodes", sizes[0], sizes[1], "ratio")
	for _, row := range rows {
		fmt.Printf("%-22s", row)
		var medians []int64
		for _, size := range sizes {
			var values []int64
			for _, run := range all[size] {
				values = append(values, run[row])
			}
			medians = append(medians, sample.Median(values))
			fmt.Printf(" %24s", fmt.Sprintf("%d (%d to %d)", sample.Median(values), slices.Min(values), slices.Max(values)))
		}
		fmt.Printf(" %6.1f\n", float64(medians[1])/float64(medians[0]))
	}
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

func measure(o options, size int) (figures, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "muster-scale-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "cluster.yaml")
	if err := errors.Join(os.WriteFile(file, fmt.Appendf(nil, clusterFile, size-4), 0o600),
		os.WriteFile(filepath.Join(dir, "node.ign"), []byte(`{"ignition": {"version": "3.2.0"}}`), 0o600)); err != nil {
		return nil, err
	}
	timed := func(args ...string) int64 {
		command, began := exec.CommandContext(ctx, filepath.Join(o.bin, "muster"), append(args, "--state-dir", dir)...), time.Now()
		if failure := command.Run(); failure != nil {
			err = errors.Join(err, fmt.Errorf("muster %s: %w", args[0], failure))
		}
		return time.Since(began).Milliseconds()
	}

	first, err := startCoordinator(ctx, o, dir)
	if err != nil {
		return nil, err
	}
	err = awaitRoster(ctx, dir, 0)
	applied := timed("apply", "-f", file, "--yes")
	var listings []int64
	for range 9 {
		listings = append(listings, timed("inventory", "--list"))
	}
	err = errors.Join(err, awaitRoster(ctx, dir, size))
	cpu, peak, stopErr := first.stop()
	if err := errors.Join(err, stopErr); err != nil {
		return nil, err
	}

	began := time.Now()
	second, err := startCoordinator(ctx, o, dir)
	if err != nil {
		return nil, err
	}
	err = awaitRoster(ctx, dir, size)
	restarted := time.Since(began)
	_, secondPeak, stopErr := second.stop()
	return figures{rows[0]: applied, rows[1]: cpu.Milliseconds(), rows[2]: sample.Median(listings), rows[3]: restarted.Milliseconds(), rows[4]: max(peak, secondPeak)},
		errors.Join(err, stopErr)
}

// awaitRoster returns once the daemon has heard each of so many nodes since it started, and all are ready.
func awaitRoster(ctx context.Context, stateDir string, size int) error {
	for muster := client.New(stateDir); ; {
		status, err := muster.Status(ctx, 0)
		if err == nil && len(status.Nodes) == size && status.Settled() {
			return nil
		}
		if retry.Sleep(ctx, 20*time.Millisecond+time.Duration(size)*100*time.Microsecond, nil) != nil {
			return fmt.Errorf("the roster did not settle: %w", errors.Join(err, ctx.Err()))
		}
	}
}
