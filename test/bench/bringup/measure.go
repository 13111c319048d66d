//go:build bench

package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

//go:embed playbook.yml
var playbook string

// ansibleConfig takes the forks and the directory. The shared SSH connections end with their nodes.
const ansibleConfig = `[defaults]
forks = %d
home = %[2]s/ansible
private_key_file = %[2]s/id
interpreter_python = /usr/bin/python3
timeout = 60
[ssh_connection]
pipelining = true
control_path_dir = %[2]s
ssh_args = -F none -o ControlMaster=auto -o ControlPersist=60s -o IdentitiesOnly=yes -o UserKnownHostsFile=%[2]s/known_hosts
`

func withMuster(ctx context.Context, c *cluster) (time.Duration, error) {
	c.endpoint.goDown()
	if err := c.each(ctx, "systemctl start muster-agent"); err != nil {
		return 0, err
	}
	up, err := c.endpoint.comeUp(ctx, len(c.nodes))
	if err != nil {
		return 0, err
	}
	// The plan is empty, so this only waits until the nodes are ready.
	if _, err := c.run(ctx, c.muster, "apply", "-f", "cluster.yaml", "--yes"); err != nil {
		return 0, err
	}
	if err := c.each(ctx, "systemctl stop muster-agent"); err != nil {
		return 0, err
	}
	return untilAllActive(ctx, c, up)
}

func withAnsible(ctx context.Context, c *cluster) (time.Duration, error) {
	if err := setUpAnsible(ctx, c); err != nil {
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
		_, err := c.run(playing, "ansible-playbook", "playbook.yml", "-i", "inventory.yml", "-e", "config_url="+c.url, "-e", "ca_path="+caPath)
		return err
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	return untilAllActive(ctx, c, up)
}

func setUpAnsible(ctx context.Context, c *cluster) error {
	var knownHosts strings.Builder
	for _, node := range c.nodes {
		line, err := c.sh(ctx, node, `echo "$(hostname -I)$(cat /etc/ssh/ssh_host_ed25519_key.pub)"`)
		if err != nil {
			return err
		}
		fmt.Fprintln(&knownHosts, line)
	}
	inventory, err := c.run(ctx, c.muster, "inventory", "--format", "yaml")
	return cmp.Or(err, errors.Join(c.write("inventory.yml", inventory), c.write("known_hosts", knownHosts.String()),
		c.write("playbook.yml", playbook), c.write("ansible.cfg", fmt.Sprintf(ansibleConfig, len(c.nodes), c.dir))))
}

// untilAllActive returns the time from the endpoint's coming up until the last unit became active.
func untilAllActive(ctx context.Context, c *cluster, up time.Duration) (time.Duration, error) {
	last := up
	for _, node := range c.nodes {
		for _, unit := range units {
			stamp, err := c.sh(ctx, node, "systemctl show --value --property=ActiveEnterTimestampMonotonic "+unit)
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
