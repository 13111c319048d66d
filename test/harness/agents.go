package harness

import (
	"os"
	"path/filepath"
	"syscall"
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
