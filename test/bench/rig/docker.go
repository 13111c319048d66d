//go:build bench

package rig

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
)

const dockerFile = `apiVersion: muster/v1
name: %s
provider: {docker: {labels: {muster.test: "1"}}}
networks: [{name: ctlplane, cidr: "%s"}]
roles:
  - name: worker
    kind: worker
    count: %d
    image: muster-lab-node
    sshUser: ops
    sshKeys: [%q]
    %s
`

// MakeKey makes the SSH key "id", and returns its public half.
func (c *Cluster) MakeKey(ctx context.Context) (string, error) {
	return c.Run(ctx, "sh", "-ec", "ssh-keygen -q -t ed25519 -N '' -f id; cat id.pub")
}

// DockerNodes writes a cluster.yaml of workers that take the SSH key "id", with one more line for their role. It returns their names.
func (c *Cluster) DockerNodes(ctx context.Context, name string, network netip.Prefix, count int, more string) (nodes []string, err error) {
	key, err := c.MakeKey(ctx)
	if err != nil {
		return nil, err
	}
	for i := range count {
		nodes = append(nodes, fmt.Sprintf("%s-worker-%d", name, i))
	}
	return nodes, c.Write("cluster.yaml", fmt.Sprintf(dockerFile, name, network, count, key, more))
}

// Sh runs a script as root in a docker node.
func (c *Cluster) Sh(ctx context.Context, node, script string) (string, error) {
	output, err := c.Run(ctx, "docker", "exec", node, "sh", "-ec", script)
	if err != nil {
		return "", fmt.Errorf("%s: %w", node, err)
	}
	return output, nil
}

// Each runs a script in one node after the other.
func (c *Cluster) Each(ctx context.Context, nodes []string, script string) error {
	for _, node := range nodes {
		if _, err := c.Sh(ctx, node, script); err != nil {
			return err
		}
	}
	return nil
}

// ansibleConfig takes the forks and the directory. The shared SSH connections end with their nodes.
const ansibleConfig = `[defaults]
inventory = inventory.yml
forks = %d
private_key_file = %[2]s/id
interpreter_python = /usr/bin/python3
timeout = 60
[ssh_connection]
pipelining = true
control_path_dir = %[2]s
ssh_args = -F none -o ControlMaster=auto -o ControlPersist=60s -o IdentitiesOnly=yes -o UserKnownHostsFile=%[2]s/known_hosts
`

// SetUpAnsible gives Ansible the nodes, which must have reported, and its best ordinary settings.
func (c *Cluster) SetUpAnsible(ctx context.Context, forks int) error {
	knownHosts, keysErr := c.Run(ctx, c.Muster, "known-hosts")
	inventory, err := c.Run(ctx, c.Muster, "inventory", "--format", "yaml")
	return errors.Join(keysErr, err, c.Write("inventory.yml", inventory), c.Write("known_hosts", knownHosts+"\n"),
		c.Write("ansible.cfg", fmt.Sprintf(ansibleConfig, forks, c.Dir)))
}
