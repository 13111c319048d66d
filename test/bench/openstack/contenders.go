//go:build bench

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// These name the contenders in the flag -with.
const (
	withMuster = "muster"
	withBare   = "bare"
	withTofu   = "tofu"
	withHeat   = "heat"
	withLoop   = "loop"
)

type (
	// A builder is one way to make the servers and to remove them. remove must cope with a build that failed.
	builder interface {
		build(ctx context.Context) error
		remove(ctx context.Context) error
	}
	// A planner compares the cloud with its file, and fails if it would change anything.
	planner interface {
		plan(ctx context.Context) error
	}
	// A closer has files or a daemon on this machine. It adds any failure to err.
	closer interface{ Close(err *error) }
)

// contender is a builder with its results.
type contender struct {
	key, name string
	// start is not timed.
	start                func(ctx context.Context, l *lab, count int) (builder, error)
	build, plan, destroy figures
}

type contenders []*contender

func everyContender() contenders {
	return contenders{
		{key: withMuster, name: "muster", start: startMuster},
		{key: withBare, name: "bare API calls", start: startBare},
		{key: withTofu, name: "OpenTofu", start: startTofu},
		{key: withHeat, name: "Heat", start: startHeat},
		{key: withLoop, name: "a loop of openstack commands", start: startLoop},
	}
}

// named returns nil for one that is not among them.
func (cs contenders) named(key string) *contender {
	if i := slices.IndexFunc(cs, func(c *contender) bool { return c.key == key }); i >= 0 {
		return cs[i]
	}
	return nil
}

// choose returns muster and those in a list with commas. An empty list means all that can run.
func choose(list string) (contenders, error) {
	chosen := everyContender()
	if list != "" {
		keys := append(strings.Split(list, ","), withMuster)
		for _, key := range keys {
			if chosen.named(key) == nil {
				return nil, fmt.Errorf("cannot compare muster with %q: choose from bare, tofu, heat and loop", key)
			}
		}
		chosen = slices.DeleteFunc(chosen, func(c *contender) bool { return !slices.Contains(keys, c.key) })
	}
	missing := findTofu()
	if missing == nil || chosen.named(withTofu) == nil {
		return chosen, nil
	}
	if list != "" {
		return nil, fmt.Errorf("cannot compare muster with OpenTofu: %w", missing)
	}
	fmt.Printf("OpenTofu is left out: %v.\n", missing)
	return slices.DeleteFunc(chosen, func(c *contender) bool { return c.key == withTofu }), nil
}
