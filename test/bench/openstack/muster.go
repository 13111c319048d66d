//go:build bench

package main

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/muster/muster/test/bench/rig"
)

// Like the other builders, this leaves the ports in the project's default security group.
const clusterFile = `apiVersion: muster/v1
name: %s
parallelism: %d
coordinator: {address: %q}
provider:
  openstack: {cloud: lab, floatingIPPools: [%s], createSecurityGroups: false}
networks: [{name: nodes, cidr: %s, existing: %s}]
roles: [{name: node, count: %d, image: %s, flavor: %s, availabilityZone: %s, volume: {size: 1}}]
`

// muster times a whole apply: sign-in, plan, quota check, user-data and the last survey are all counted.
type muster struct{ *rig.Cluster }

func startMuster(ctx context.Context, l *lab, count int) (builder, error) {
	var m muster
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return m, err
	}
	free.Close()
	m.Cluster, err = rig.Serve(ctx, "OS_CLIENT_CONFIG_FILE="+l.cloudsFile)
	if err != nil {
		return m, err
	}
	err = m.Write("cluster.yaml", fmt.Sprintf(clusterFile, l.name, parallelism, free.Addr(), poolName, cidr, l.network, count, imageName, flavorName, zone))
	if err != nil {
		m.Close(&err)
	}
	return m, err
}

func (m muster) build(ctx context.Context) error { return m.Apply(ctx, "--no-wait") }

// plan cannot go by --detailed-exitcode, which also tells of nodes whose agents are silent, as all of these are.
func (m muster) plan(ctx context.Context) error {
	output, err := m.Run(ctx, m.Muster, "plan", "-f", "cluster.yaml")
	if err == nil && !strings.HasPrefix(output, "No changes.") {
		err = fmt.Errorf("the plan is not empty:\n%s", output)
	}
	return err
}

func (m muster) remove(ctx context.Context) error {
	_, err := m.Run(ctx, m.Muster, "destroy", "--yes")
	return err
}
