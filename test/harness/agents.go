package harness

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/muster/muster/internal/wire"
)

// BuildAgent links the agent again, as another version. Each variable is "/package.name=value", below the module.
func (c *Cluster) BuildAgent(version string, variables ...string) string {
	c.T.Helper()
	path := filepath.Join(c.Dir, "agent-"+version)
	if err := build(path, "/agent/cmd/muster-agent", agentRace, append(variables, "/internal/version.Version="+version)...); err != nil {
		c.T.Fatal(err)
	}
	return path
}

// BrokenAgent returns a shell script that passes for an agent of this version until it is run.
func (c *Cluster) BrokenAgent(version, script string) string {
	c.T.Helper()
	path := filepath.Join(c.Dir, "agent-"+version)
	head := "#!/bin/sh\nif [ \"$1\" = --version ]; then echo muster-agent version " + version + "; exit; fi\n"
	if err := os.WriteFile(path, []byte(head+script+"\n"), 0o700); err != nil {
		c.T.Fatal(err)
	}
	return path
}

// Install restarts the daemon with another agent beside it, as a newer package does.
// It returns once every node is back, because a rollout's batch passes over one that is not.
func (c *Cluster) Install(agent string) {
	c.T.Helper()
	c.Stop(syscall.SIGTERM)
	c.Serve("--agent", agent)
	for _, n := range c.Nodes() {
		c.Eventually(n.Name+" answers", func() error { return c.Try("logs", n.Name).Err() })
	}
}

// AgentVersions returns what each node runs.
func (c *Cluster) AgentVersions() (versions []string) {
	c.T.Helper()
	for _, n := range c.Nodes() {
		versions = append(versions, n.AgentVersion)
	}
	return versions
}

// AgentPID returns that of a process node's agent, which holds a lock while it runs, or 0.
func (c *Cluster) AgentPID(node string) int {
	file, err := os.Open(filepath.Join(c.StateDir, "nodes", node, wire.AgentLockPath))
	if err != nil {
		return 0
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil {
		c.T.Fatal(err)
	}
	if lock.Type == syscall.F_UNLCK {
		return 0
	}
	return int(lock.Pid)
}

// SignalAgent fails the test unless the node's agent is running.
func (c *Cluster) SignalAgent(node string, signal syscall.Signal) {
	c.T.Helper()
	pid := c.AgentPID(node)
	if pid == 0 {
		c.T.Fatalf("the agent of %s is not running", node)
	}
	if err := syscall.Kill(pid, signal); err != nil {
		c.T.Fatal(err)
	}
}
