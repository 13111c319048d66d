package harness

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// Beside returns a second daemon of the same cluster, which has yet to be started, with directories of its own.
// When the test ends it is stopped, and the first one destroys the cluster.
func (c *Cluster) Beside() *Cluster {
	dir := c.T.TempDir()
	other := &Cluster{T: c.T, Program: c.Program, Dir: dir, StateDir: filepath.Join(dir, "state"), Env: slices.Clone(c.Env), Patience: c.Patience}
	c.T.Cleanup(other.finish)
	return other
}

// StandBy starts the daemon while another leads, and returns once it waits for its turn.
func (c *Cluster) StandBy() {
	c.T.Helper()
	c.launch(nil)
	c.AwaitStandingBy()
}

// AwaitStandingBy returns once the daemon is in the election, and another leads.
func (c *Cluster) AwaitStandingBy() {
	c.T.Helper()
	c.Eventually("the daemon stands by", func() error {
		result := c.Try("doctor", "--state-dir", c.StateDir)
		if _, standbys, _ := strings.Cut(result.Stdout, "standing by: "); !strings.Contains(standbys, c.StateDir) {
			return errors.New(result.Stdout + result.Stderr)
		}
		return nil
	})
}
