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
	return c.timeList(ctx, count, times, c.Muster, "inventory", "--list")
}

// TimeScript is TimeInventory for muster-inventory, which is what Ansible runs.
func (c *Cluster) TimeScript(ctx context.Context, count int, times *sample.Series) (map[string]HostVariables, error) {
	return c.timeList(ctx, count, times, c.Muster+"-inventory", "--list")
}

func (c *Cluster) timeList(ctx context.Context, count int, times *sample.Series, program string, args ...string) (map[string]HostVariables, error) {
	var list string
	for range 10 {
		output, took, err := c.Time(ctx, program, args...)
		if err != nil {
			return nil, err
		}
		list = output
		times.AddTime(took)
	}
	return Hosts(list, count)
}
