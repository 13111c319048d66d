package harness

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Stage runs a subtest. Each builds on the last, so a failure ends the test.
func (c *Cluster) Stage(name string, run func()) {
	parent := c.T
	passed := parent.Run(name, func(t *testing.T) {
		c.T = t
		run()
	})
	c.T = parent
	if !passed {
		parent.FailNow()
	}
}

// TryProgram runs a program on this machine, in the cluster's directory and environment.
func (c *Cluster) TryProgram(input string, words ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), max(programTimeout, c.Patience))
	defer cancel()
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Dir, command.Env, command.Stdin = c.Dir, c.Command(ctx).Env, strings.NewReader(input)
	return Capture(command)
}

// Output returns what a program that must have succeeded has printed.
func (c *Cluster) Output(what string, result Result) string {
	c.T.Helper()
	if err := result.Err(); err != nil {
		c.T.Fatalf("%s: exit status %d\n%v", what, result.Code, err)
	}
	return strings.TrimSpace(result.Stdout)
}

// Equal checks a value, and shows how it differs.
func (c *Cluster) Equal(what string, got, want any) {
	c.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		c.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
