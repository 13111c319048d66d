//go:build bench

// Command inventory times "muster inventory --list" beside Ansible's ways to the same answer.
package main

import (
	"context"
	"flag"

	"github.com/muster/muster/test/bench/rig"
)

func main() {
	docker := flag.Int("docker", 20, "how many docker nodes to ask over SSH; 0 leaves that out")
	simulated := flag.Int("simulated", 5000, "how many simulated nodes to read from a file; 0 leaves that out")
	rig.Main(func(ctx context.Context) (err error) {
		if *docker > 0 {
			err = besideSSH(ctx, *docker)
		}
		if *simulated > 0 && err == nil {
			err = besideFile(ctx, *simulated)
		}
		return err
	})
}
