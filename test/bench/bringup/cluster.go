//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/test/ignitiontest"
)

const (
	endpointPort = 49500
	// caPath is where the playbook finds the endpoint's CA on a node.
	caPath = "/etc/endpoint-ca.pem"
)

const clusterFile = `apiVersion: muster/v1
name: bringup
provider: {docker: {labels: {muster.test: "1"}}}
networks: [{name: ctlplane, cidr: "%s"}]
roles:
  - name: worker
    kind: worker
    count: %d
    image: muster-lab-node
    sshUser: ops
    sshKeys: [%q]
    ignition: {url: "%s", caFile: ca.pem}
`

// cluster is a daemon, its nodes and their endpoint, with a directory for every file.
type cluster struct {
	dir, muster string
	url         string
	nodes       []string
	daemon      *exec.Cmd
	endpoint    *endpoint
}

func newCluster() (*cluster, error) {
	muster, err := filepath.Abs("bin/muster")
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(muster); err != nil {
		return nil, fmt.Errorf("%w; run make bench-bringup in the repository's root", err)
	}
	dir, err := os.MkdirTemp("", "bringup-")
	return &cluster{dir: dir, muster: muster}, err
}

// boot leaves the nodes idle: each agent has done its steps up to the wait for the config, and has been stopped.
func (c *cluster) boot(ctx context.Context, nodes int, network netip.Prefix) error {
	host := network.Addr().Next()
	address := netip.AddrPortFrom(host, endpointPort).String()
	c.url = "https://" + address + "/config/worker"
	for i := range nodes {
		c.nodes = append(c.nodes, fmt.Sprintf("bringup-worker-%d", i))
	}
	credentials, err := ignitiontest.NewCredentials(host.String())
	if err != nil {
		return err
	}
	key, err := c.run(ctx, "sh", "-ec", "ssh-keygen -q -t ed25519 -N '' -f id; cat id.pub")
	if err != nil {
		return err
	}
	if err := errors.Join(c.write("ca.pem", credentials.CA), c.write("cluster.yaml", fmt.Sprintf(clusterFile, network, nodes, key, c.url))); err != nil {
		return err
	}
	if err := c.serve(ctx); err != nil {
		return err
	}
	if _, err := c.run(ctx, c.muster, "apply", "-f", "cluster.yaml", "--yes", "--no-wait"); err != nil {
		return err
	}
	if c.endpoint, err = serveEndpoint(address, credentials); err != nil {
		return err
	}
	if err := c.endpoint.awaitClients(ctx, nodes, 0); err != nil {
		return err
	}
	return c.each(ctx, fmt.Sprintf("cloud-init status --wait; systemctl stop muster-agent; printf %%s '%s' >%s", credentials.CA, caPath))
}

func (c *cluster) serve(ctx context.Context) error {
	daemon := c.command(context.WithoutCancel(ctx), c.muster, "serve")
	// Ctrl-C must leave it running, to destroy the nodes.
	daemon.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := daemon.Start(); err != nil {
		return err
	}
	c.daemon = daemon
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return poll(ctx, "muster serve answers", func() bool {
		_, err := c.run(ctx, c.muster, "nodes")
		return err == nil
	})
}

func (c *cluster) remove(ctx context.Context) error {
	if c.endpoint != nil {
		_ = c.endpoint.server.Close()
	}
	if c.daemon != nil {
		_, err := c.run(ctx, c.muster, "destroy", "--yes")
		if err := errors.Join(err, c.daemon.Process.Signal(syscall.SIGTERM), c.daemon.Wait()); err != nil {
			return fmt.Errorf("cannot remove the cluster, whose state is kept in %s: %w", c.dir, err)
		}
	}
	return os.RemoveAll(c.dir)
}

func (c *cluster) write(name, contents string) error {
	return os.WriteFile(filepath.Join(c.dir, name), []byte(contents), 0o600)
}

func (c *cluster) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.WaitDelay = c.dir, 5*time.Second
	command.Env = append(os.Environ(), "MUSTER_STATE_DIR="+filepath.Join(c.dir, "state"),
		"ANSIBLE_CONFIG="+filepath.Join(c.dir, "ansible.cfg"), "LC_ALL=C.UTF-8")
	return command
}

// run returns a program's standard output.
func (c *cluster) run(ctx context.Context, program string, args ...string) (string, error) {
	var stderr strings.Builder
	command := c.command(ctx, program, args...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("cannot run %s %s: %w\n%s%s", program, args[0], err, output, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

// sh runs a script as root in a node.
func (c *cluster) sh(ctx context.Context, node, script string) (string, error) {
	output, err := c.run(ctx, "docker", "exec", node, "sh", "-ec", script)
	if err != nil {
		return "", fmt.Errorf("%s: %w", node, err)
	}
	return output, nil
}

func (c *cluster) each(ctx context.Context, script string) error {
	for _, node := range c.nodes {
		if _, err := c.sh(ctx, node, script); err != nil {
			return err
		}
	}
	return nil
}

func poll(ctx context.Context, what string, holds func() bool) error {
	for pause := (retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}); !holds(); {
		if pause.Wait(ctx) != nil {
			return fmt.Errorf("gave up waiting until %s: %w", what, context.Cause(ctx))
		}
	}
	return nil
}
