//go:build bench

package rig

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/test/bench/sample"
)

// HostVariables is the part of a host's entry that the benchmarks check.
type HostVariables struct {
	Container string `json:"muster_container_state"`
}

// Hosts reads the output of an inventory script's --list, which must have so many hosts.
func Hosts(list string, count int) (map[string]HostVariables, error) {
	var parsed struct {
		Meta struct{ Hostvars map[string]HostVariables } `json:"_meta"`
	}
	err := json.Unmarshal([]byte(list), &parsed)
	if err == nil && len(parsed.Meta.Hostvars) != count {
		err = fmt.Errorf("the inventory has %d hosts, not %d", len(parsed.Meta.Hostvars), count)
	}
	return parsed.Meta.Hostvars, err
}

// TimeInventory adds ten whole runs of "muster inventory --list" to times, and returns the hosts.
func (c *Cluster) TimeInventory(ctx context.Context, count int, times *sample.Series) (map[string]HostVariables, error) {
	var list string
	for range 10 {
		output, took, err := c.Time(ctx, c.Muster, "inventory", "--list")
		if err != nil {
			return nil, err
		}
		list = output
		times.AddTime(took)
	}
	return Hosts(list, count)
}
