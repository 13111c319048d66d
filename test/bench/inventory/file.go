//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

// besideFile gives Ansible the same inventory as JSON, the format that it reads fastest.
func besideFile(ctx context.Context, count int) (err error) {
	large, err := rig.Simulate(ctx, count)
	if err != nil {
		return err
	}
	defer large.Close(&err)
	small, err := rig.Simulate(ctx, count/10)
	if err != nil {
		return err
	}
	defer small.Close(&err)
	file, err := large.Run(ctx, large.Muster, "inventory", "--format", "json")
	if err := errors.Join(err, large.Write("inventory.json", file)); err != nil {
		return err
	}

	ansible, muster := &sample.Series{Name: "ansible-inventory, from a file"}, &sample.Series{Name: "muster"}
	tenth := &sample.Series{Name: fmt.Sprintf("muster, %d nodes", count/10)}
	for range *rig.Rounds {
		list, took, err := large.Time(ctx, "ansible-inventory", "--list", "-i", "inventory.json")
		ansible.AddTime(took)
		if err != nil {
			return err
		}
		_, readErr := rig.Hosts(list, count)
		_, largeErr := large.TimeInventory(ctx, count, muster)
		_, smallErr := small.TimeInventory(ctx, count/10, tenth)
		if err := errors.Join(readErr, largeErr, smallErr); err != nil {
			return err
		}
	}
	sample.Print(fmt.Sprintf("inventory --list, %d nodes, s", count), ansible, muster, tenth)
	sample.AtLeast("times faster", ansible.Median()/muster.Median(), 50)
	sample.AtMost("cost of ten times the nodes", muster.Median()/tenth.Median(), 12)
	return nil
}
