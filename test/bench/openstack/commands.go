//go:build bench

package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// makeServer prints the id of each thing as it is made. Like the launcher, it waits for a server before the next.
const makeServer = `os() { openstack --os-cloud lab "$@" --format value --column id; }
volume=$(os volume create --size 1 "$1"); echo "$volume"
port=$(os port create --network "$2" "$1"); echo "$port"
os floating ip create --port "$port" "$3"
os server create --wait --image "$4" --flavor "$5" --availability-zone "$6" --port "$port" \
	--block-device "uuid=$volume,source_type=volume,destination_type=volume" "$1"`

// commands makes one server after the other with the openstack command, and removes them as bare does.
type commands struct{ bare }

func startLoop(_ context.Context, l *lab, count int) (builder, error) {
	return &commands{bare{lab: l, count: count}}, nil
}

func (c *commands) build(ctx context.Context) error {
	l := c.lab
	for i := range c.count {
		n := bareNode{name: fmt.Sprintf("%s-loop-%d", l.name, i)}
		output, err := inCloud(ctx, makeServer, n.name, l.network, l.pool, l.image, l.flavor, zone)
		_, _ = fmt.Sscan(output, &n.volume, &n.port, &n.floatingIP, &n.server) // after a failure, there are fewer
		c.nodes = append(c.nodes, n)
		if err != nil {
			return err
		}
	}
	return nil
}

// inCloud runs a script in the cloud's container, which has the openstack command, and returns its standard output.
func inCloud(ctx context.Context, script string, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.CommandContext(ctx, "docker", append([]string{"exec", container, "sh", "-ec", script, "sh"}, args...)...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("a script in %s failed: %w\n%s", container, err, &stderr)
	}
	return string(output), err
}
