//go:build bench

// Command exec times "muster exec true" beside Ansible and ClusterShell, and on thousands of simulated agents.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"strings"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

// quickRuns is how often a round runs each contender that takes less than a second.
const quickRuns = 10

func main() {
	docker := flag.Int("docker", 20, "how many docker nodes to ask; 0 leaves that out")
	simulated := flag.Int("simulated", 5000, "how many simulated nodes to ask; 0 leaves that out")
	rig.Main(func(ctx context.Context) (err error) {
		if *docker > 0 {
			err = besideSSH(ctx, *docker)
		}
		if *simulated > 0 && err == nil {
			err = atScale(ctx, *simulated)
		}
		return err
	})
}

// contender is a command line that lacks only the program to run. Each exits with 0 only if that has on every node.
type contender struct {
	sample.Series
	cluster *rig.Cluster
	words   []string
}

func newContender(name string, c *rig.Cluster, words ...string) *contender {
	return &contender{sample.Series{Name: name}, c, words}
}

func (c *contender) run(ctx context.Context, program string, times *sample.Series) (string, error) {
	output, took, err := c.cluster.Time(ctx, c.words[0], append(c.words[1:len(c.words):len(c.words)], program)...)
	times.AddTime(took)
	return output, err
}

func (c *contender) measure(ctx context.Context, runs int) (err error) {
	for i := 0; i < runs && err == nil; i++ {
		_, err = c.run(ctx, "true", &c.Series)
	}
	return err
}

// sshConfig shares a connection to each node, as Ansible's settings do. It takes the directory.
const sshConfig = `
Host *
  IdentityFile %[1]s/id
  IdentitiesOnly yes
  ControlMaster auto
  ControlPath %[1]s/%%n
  ControlPersist 10m
`

func besideSSH(ctx context.Context, count int) (err error) {
	c, err := rig.Serve(ctx)
	if err != nil {
		return err
	}
	defer c.Close(&err)
	nodes, err := c.DockerNodes(ctx, "ask", netip.MustParsePrefix("10.213.37.0/24"), count, "")
	if err != nil {
		return err
	}
	if err := c.Apply(ctx); err != nil {
		return err
	}
	hosts, err := c.Run(ctx, c.Muster, "ssh-config", "--known-hosts", c.Dir+"/known_hosts")
	if err := errors.Join(err, c.Each(ctx, nodes, "cloud-init status --wait"), c.SetUpAnsible(ctx, count),
		c.Write("ssh_config", hosts+fmt.Sprintf(sshConfig, c.Dir))); err != nil {
		return err
	}
	// Neither becomes root, as muster's commands are, which would cost them more.
	ansible := newContender("Ansible, command", c, "ansible", "all", "--extra-vars", "ansible_become=false", "--module-name", "command", "--args")
	raw := newContender("Ansible, raw", c, "ansible", "all", "--extra-vars", "ansible_become=false", "--module-name", "raw", "--args")
	clush := newContender("ClusterShell", c, "clush", "--nostdin", "-S", "--options=-F ssh_config", "-w", strings.Join(nodes, ","))
	muster := newContender("muster", c, c.Muster, "exec")
	// This opens the connections, and shows that each contender reaches every node.
	for _, each := range []*contender{ansible, raw, clush, muster} {
		output, err := each.run(ctx, "uname", &sample.Series{})
		if err != nil || strings.Count(output, "Linux") != count {
			return errors.Join(err, fmt.Errorf("%s has not reached every node:\n%s", each.Name, output))
		}
	}
	for range *rig.Rounds {
		if err := errors.Join(ansible.measure(ctx, 1), raw.measure(ctx, 1), clush.measure(ctx, quickRuns), muster.measure(ctx, quickRuns)); err != nil {
			return err
		}
	}
	sample.Print(fmt.Sprintf("true on %d nodes, s", count), &ansible.Series, &raw.Series, &clush.Series, &muster.Series)
	sample.AtLeast("times faster than Ansible's command", ansible.Median()/muster.Median(), 50)
	sample.AtLeast("times faster than ClusterShell", clush.Median()/muster.Median(), 5)
	return nil
}

func atScale(ctx context.Context, count int) (err error) {
	var sizes []*contender
	for _, nodes := range []int{count, count / 10} {
		c, failure := rig.Simulate(ctx, nodes)
		if failure != nil {
			return failure
		}
		defer c.Close(&err)
		sizes = append(sizes, newContender(fmt.Sprint(nodes, " simulated agents"), c, c.Muster, "exec"))
	}
	large, small := sizes[0], sizes[1]
	for range *rig.Rounds {
		if err := errors.Join(large.measure(ctx, quickRuns), small.measure(ctx, quickRuns)); err != nil {
			return err
		}
	}
	sample.Print("muster exec true, s", &large.Series, &small.Series)
	sample.AtMost("cost of ten times the nodes", large.Median()/small.Median(), 12)
	return nil
}
