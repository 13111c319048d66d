//go:build bench

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

var (
	//go:embed loop.yml
	loopPlaybook string
	//go:embed parallel.yml
	parallelPlaybook string
)

const (
	inspect = `{"inspect": "docker inspect atomic-enterprise-node >/dev/null 2>&1 || docker inspect origin-node >/dev/null 2>&1 || echo absent"}`
	install = "tar -C / -c bin/busybox | docker import - busybox; docker run --detach --network none --name origin-node busybox /bin/busybox sleep 1d"
)

// besideSSH has Docker on every node, and the node container on half of them.
func besideSSH(ctx context.Context, count int) (err error) {
	c, err := rig.Serve(ctx)
	if err != nil {
		return err
	}
	defer c.Close(&err)
	nodes, err := c.DockerNodes(ctx, "inspect", netip.MustParsePrefix("10.213.39.0/24"), count, "")
	if err != nil {
		return err
	}
	installed, fresh := nodes[:count/2], slices.Sorted(slices.Values(nodes[count/2:]))
	if err := c.Apply(ctx); err != nil {
		return err
	}
	if err := errors.Join(c.Each(ctx, nodes, "cloud-init status --wait; systemctl start docker"), c.Each(ctx, installed, install),
		c.SetUpAnsible(ctx, count), c.Write("loop.yml", loopPlaybook), c.Write("parallel.yml", parallelPlaybook)); err != nil {
		return err
	}
	listed := func(times *sample.Series) error {
		hosts, err := c.TimeScript(ctx, count, times)
		for _, node := range nodes {
			if want := map[bool]string{true: "running", false: "absent"}[slices.Contains(installed, node)]; err == nil && hosts[node].Container != want {
				err = fmt.Errorf("muster calls the container on %s %q, not %s", node, hosts[node].Container, want)
			}
		}
		return err
	}
	played := func(playbook string, times *sample.Series) error {
		output, took, err := c.Time(ctx, "ansible-playbook", playbook, "-e", inspect)
		times.AddTime(took)
		if err == nil && !strings.Contains(output, "new="+strings.Join(fresh, ",")+";") {
			err = fmt.Errorf("%s does not find the new nodes:\n%s", playbook, output)
		}
		return err
	}
	hearing, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// The first play opens the SSH connections, which the timed ones share.
	if err := errors.Join(rig.Poll(hearing, "muster has heard of the containers", time.Second, func() bool { return listed(&sample.Series{}) == nil }),
		played("parallel.yml", &sample.Series{})); err != nil {
		return err
	}

	loop, parallel, muster := &sample.Series{Name: "Ansible, in a loop"}, &sample.Series{Name: "Ansible, in parallel"}, &sample.Series{Name: "muster-inventory"}
	whole := &sample.Series{Name: "muster inventory"}
	for range *rig.Rounds {
		_, wholeErr := c.TimeInventory(ctx, count, whole)
		if err := errors.Join(wholeErr, played("loop.yml", loop), played("parallel.yml", parallel), listed(muster)); err != nil {
			return err
		}
	}
	sample.Print(fmt.Sprintf("Inventory with container state, %d nodes, s", count), loop, parallel, muster, whole)
	sample.AtLeast("times faster than the loop", loop.Median()/muster.Median(), 500)
	sample.AtLeast("times faster than in parallel", parallel.Median()/muster.Median(), 500)
	return nil
}
