package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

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

// Background is a muster command that runs beside the test.
type Background struct {
	c       *Cluster
	command *exec.Cmd
	// output is a file, so that the test can read it while the command writes.
	output string
}

// Begin starts a muster command. It is killed when the test ends.
func (c *Cluster) Begin(args ...string) *Background {
	c.T.Helper()
	output, err := os.CreateTemp(c.Dir, "output-")
	if err != nil {
		c.T.Fatal(err)
	}
	defer output.Close()
	command := c.Command(c.T.Context(), args...)
	command.Stdout, command.Stderr = output, output
	if err := command.Start(); err != nil {
		c.T.Fatal(err)
	}
	return &Background{c, command, output.Name()}
}

// Output returns all that it has printed so far.
func (b *Background) Output() string {
	said, _ := os.ReadFile(b.output) // Begin has made it
	return string(said)
}

// AwaitOutput waits until it has printed something.
func (b *Background) AwaitOutput(part string) {
	b.c.T.Helper()
	b.c.Eventually("the command prints "+part, func() error {
		if said := b.Output(); !strings.Contains(said, part) {
			return fmt.Errorf("it has printed:\n%s", said)
		}
		return nil
	})
}

// Interrupt presses Ctrl-C, and returns as Wait does.
func (b *Background) Interrupt() Result {
	_ = b.command.Process.Signal(os.Interrupt) // it may have ended
	return b.Wait()
}

// Wait returns how it ended, with all that it printed as Stdout.
func (b *Background) Wait() Result {
	hung := time.AfterFunc(commandTimeout, func() { _ = b.command.Process.Kill() })
	defer hung.Stop()
	_ = b.command.Wait() // the code tells
	return Result{Stdout: b.Output(), Code: b.command.ProcessState.ExitCode()}
}
