//go:build bench

package main

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/ignitiontest"
)

const (
	endpointPort = 49500
	// caPath is where the playbook finds the endpoint's CA on a node.
	caPath = "/etc/endpoint-ca.pem"
)

var network = netip.MustParsePrefix("10.213.38.0/24")

// cluster is a daemon, its nodes and their endpoint.
type cluster struct {
	*rig.Cluster
	url      string
	nodes    []string
	endpoint *endpoint
}

// boot leaves the nodes idle: each agent has done its steps up to the wait for the config, and has been stopped.
func (c *cluster) boot(ctx context.Context) error {
	host := network.Addr().Next()
	address := netip.AddrPortFrom(host, endpointPort).String()
	c.url = "https://" + address + "/config/worker"
	credentials, err := ignitiontest.NewCredentials(host.String())
	if err != nil {
		return err
	}
	c.nodes, err = c.DockerNodes(ctx, "bringup", network, *nodeCount, fmt.Sprintf("ignition: {url: %q, caFile: ca.pem}", c.url))
	if err != nil {
		return err
	}
	if err := c.Write("ca.pem", credentials.CA); err != nil {
		return err
	}
	if err := c.Apply(ctx, "--no-wait"); err != nil {
		return err
	}
	c.endpoint, err = serveEndpoint(address, credentials)
	if err != nil {
		return err
	}
	if err := c.endpoint.awaitClients(ctx, len(c.nodes), 0); err != nil {
		return err
	}
	if err := c.SetUpAnsible(ctx, len(c.nodes)); err != nil {
		return err
	}
	return c.Each(ctx, c.nodes, fmt.Sprintf("cloud-init status --wait; systemctl stop muster-agent; printf %%s '%s' >%s", credentials.CA, caPath))
}
