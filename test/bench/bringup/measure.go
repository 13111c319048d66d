//go:build bench

package main

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

//go:embed playbook.yml
var playbook string

func withMuster(ctx context.Context, c *cluster) (time.Duration, error) {
	c.endpoint.goDown()
	if err := c.Each(ctx, c.nodes, "systemctl start muster-agent"); err != nil {
		return 0, err
	}
	up, err := c.endpoint.comeUp(ctx, len(c.nodes))
	if err != nil {
		return 0, err
	}
	// The plan is empty, so this only waits until the nodes are ready.
	if err := c.Apply(ctx); err != nil {
		return 0, err
	}
	if err := c.Each(ctx, c.nodes, "systemctl stop muster-agent"); err != nil {
		return 0, err
	}
	return untilAllActive(ctx, c, up)
}

func withAnsible(ctx context.Context, c *cluster) (time.Duration, error) {
	if err := c.Write("playbook.yml", playbook); err != nil {
		return 0, err
	}
	c.endpoint.goDown()
	var up time.Duration
	group, playing := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		up, err = c.endpoint.comeUp(playing, len(c.nodes))
		return err
	})
	group.Go(func() error {
		_, err := c.Run(playing, "ansible-playbook", "playbook.yml", "-e", "config_url="+c.url, "-e", "ca_path="+caPath)
		return err
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	return untilAllActive(ctx, c, up)
}

// untilAllActive returns the time from the endpoint's coming up until the last unit became active.
func untilAllActive(ctx context.Context, c *cluster, up time.Duration) (time.Duration, error) {
	last := up
	for _, node := range c.nodes {
		for _, unit := range units {
			stamp, err := c.Sh(ctx, node, "systemctl show --value --property=ActiveEnterTimestampMonotonic "+unit)
			if err != nil {
				return 0, err
			}
			active, err := time.ParseDuration(stamp + "us")
			if err != nil || active <= up {
				return 0, fmt.Errorf("%s on %s has not become active since the endpoint came up: its timestamp is %q", unit, node, stamp)
			}
			last = max(last, active)
		}
	}
	return last - up, nil
}
