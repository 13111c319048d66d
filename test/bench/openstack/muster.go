//go:build bench

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Like the other two builders, this leaves the ports in the project's default security group.
const clusterFile = `apiVersion: muster/v1
name: %s
coordinator: {address: %q}
provider:
  openstack: {cloud: lab, floatingIPPools: [%s], createSecurityGroups: false}
networks: [{name: nodes, cidr: %s, existing: %s}]
roles: [{name: node, count: %d, image: %s, flavor: %s, availabilityZone: %s, volume: {size: 1}}]
`

// muster times a whole apply: sign-in, plan, quota check, user-data and the last survey are all counted.
type muster struct {
	binary, dir string
	daemon      *exec.Cmd
}

func startMuster(ctx context.Context, l *lab, binary string, count int) (*muster, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	free.Close()
	dir, err := os.MkdirTemp("", "muster-bench")
	if err != nil {
		return nil, err
	}
	m := &muster{binary: binary, dir: dir}
	m.daemon = m.command(context.WithoutCancel(ctx), "serve")
	m.daemon.Env = append(os.Environ(), "OS_CLIENT_CONFIG_FILE="+l.cloudsFile)
	// A Ctrl-C must not reach the daemon, which still has to destroy the cluster.
	m.daemon.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	file := fmt.Appendf(nil, clusterFile, l.name, free.Addr(), poolName, cidr, l.network, count, imageName, flavorName, zone)
	if err = os.WriteFile(filepath.Join(dir, "cluster.yaml"), file, 0o600); err == nil {
		err = m.daemon.Start()
	}
	if err == nil {
		starting, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		err = await(starting, func() (bool, error) { return m.run(starting, "nodes") == nil, nil })
	}
	if err != nil {
		m.stop()
		return nil, fmt.Errorf("cannot start %s serve: %w", binary, err)
	}
	return m, nil
}

func (m *muster) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, m.binary, append(args, "--state-dir", filepath.Join(m.dir, "state"))...)
}

func (m *muster) run(ctx context.Context, args ...string) error {
	if output, err := m.command(ctx, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("muster %s: %w\n%s", args[0], err, output)
	}
	return nil
}

func (m *muster) build(ctx context.Context) error {
	return m.run(ctx, "apply", "-f", filepath.Join(m.dir, "cluster.yaml"), "--yes", "--no-wait")
}

func (m *muster) remove(ctx context.Context) error { return m.run(ctx, "destroy", "--yes") }

func (m *muster) stop() {
	if m.daemon.Process != nil && m.daemon.Process.Signal(syscall.SIGTERM) == nil {
		_ = m.daemon.Wait() // the measurements are over, however it ends
	}
	os.RemoveAll(m.dir)
}
