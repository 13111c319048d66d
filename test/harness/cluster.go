package harness

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// The limits of a muster command, and of any other program.
const (
	commandTimeout = 20 * time.Minute
	programTimeout = 5 * time.Minute
)

// Cluster is one operator's working directory, state directory and daemon.
type Cluster struct {
	T *testing.T
	// Dir is where commands run and files are written.
	Dir, StateDir string
	// Env is added to the environment of the daemon and of each command.
	Env []string
	// Program is the muster that runs the daemon and each command.
	Program string
	// Launcher, if set, is a program and its arguments, which execs the daemon's command line.
	Launcher []string
	// Flags are given to each muster serve.
	Flags []string
	// Patience is the deadline of Eventually and the waits built on it.
	Patience time.Duration

	daemon *exec.Cmd
}

// New returns a cluster with no daemon yet. When the test ends, whatever was made is destroyed.
func New(t *testing.T) *Cluster {
	dir := t.TempDir()
	c := &Cluster{T: t, Program: Muster, Dir: dir, StateDir: filepath.Join(dir, "state"), Patience: 2 * time.Minute}
	t.Cleanup(c.cleanUp)
	return c
}

// Start returns a cluster whose daemon answers.
func Start(t *testing.T, env ...string) *Cluster {
	t.Helper()
	c := New(t)
	c.Env = env
	c.Serve()
	return c
}

// Command prepares a muster command.
func (c *Cluster) Command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, c.Program, args...)
	// The race detector otherwise sleeps for a second at exit.
	command.Dir, command.Env = c.Dir, append(os.Environ(), "MUSTER_STATE_DIR="+c.StateDir, "GORACE=atexit_sleep_ms=0")
	command.Env = append(command.Env, c.Env...)
	return command
}

// Serve starts the daemon, and returns once it answers.
func (c *Cluster) Serve(flags ...string) {
	c.T.Helper()
	c.launch(flags)
	c.awaitAnswer()
}

func (c *Cluster) awaitAnswer() {
	c.T.Helper()
	c.Eventually("the daemon answers", func() error { return c.Try("nodes").Err() })
}

func (c *Cluster) launch(flags []string) {
	c.T.Helper()
	log, err := os.OpenFile(filepath.Join(c.Dir, "daemon.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		c.T.Fatal(err)
	}
	defer log.Close()
	daemon := c.Command(context.Background(), slices.Concat([]string{"serve"}, c.Flags, flags)...)
	if c.Launcher != nil {
		daemon.Path, daemon.Args = c.Launcher[0], slices.Concat(c.Launcher, daemon.Args)
	}
	daemon.Stdout, daemon.Stderr = log, log
	if err := daemon.Start(); err != nil {
		c.T.Fatal(err)
	}
	c.daemon = daemon
}

// Stop sends the daemon a signal, and waits for it to end.
func (c *Cluster) Stop(signal syscall.Signal) {
	c.T.Helper()
	if err := c.daemon.Process.Signal(signal); err != nil {
		c.T.Error(err)
	}
	hung := time.AfterFunc(c.Patience, func() { _ = c.daemon.Process.Signal(syscall.SIGQUIT) })
	defer hung.Stop()
	if err := c.daemon.Wait(); err != nil && signal != syscall.SIGKILL {
		c.T.Errorf("the daemon ended with %v", err)
	}
	c.daemon = nil
}

// Freeze stops the daemon's process until thaw is first called, so a test can both call and defer that.
func (c *Cluster) Freeze() (thaw func()) {
	process := c.daemon.Process
	signal := func(s syscall.Signal) {
		if err := process.Signal(s); err != nil {
			c.T.Error(err)
		}
	}
	signal(syscall.SIGSTOP)
	return sync.OnceFunc(func() { signal(syscall.SIGCONT) })
}

// DaemonPID returns that of the daemon that runs.
func (c *Cluster) DaemonPID() int { return c.daemon.Process.Pid }

// DaemonLog returns all that the daemons have written.
func (c *Cluster) DaemonLog() string {
	log, _ := os.ReadFile(filepath.Join(c.Dir, "daemon.log")) // empty before the first Serve
	return string(log)
}

func (c *Cluster) cleanUp() {
	if c.DaemonLog() == "" {
		return
	}
	if c.daemon == nil {
		c.launch(nil)
	}
	c.awaitAnswer() // it may have been a standby
	if c.T.Failed() {
		c.T.Logf("nodes:\n%s", c.Try("nodes").Stdout)
		for _, n := range c.Nodes() {
			if n.Phase != "ready" {
				c.T.Log(c.Try("why", n.Name).Stdout)
			}
		}
	}
	logs, _ := filepath.Glob(filepath.Join(c.StateDir, "nodes", "*", "*.log"))
	for _, path := range logs {
		if log, _ := os.ReadFile(path); bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte("panic:")) {
			c.T.Errorf("%s:\n%s", path, log)
		}
	}
	if err := c.Try("destroy", "--yes").Err(); err != nil {
		c.T.Errorf("cannot clean up: %v", err)
	}
	c.finish()
}

// finish stops the daemon, if it runs, and checks its log.
func (c *Cluster) finish() {
	if c.daemon != nil {
		_ = c.daemon.Process.Signal(syscall.SIGCONT) // a test that has failed may have left it frozen
		c.Stop(syscall.SIGTERM)
	}
	if log := c.DaemonLog(); c.T.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		c.T.Errorf("the daemon's log:\n%s", log)
	}
}

// Write puts a file in Dir.
func (c *Cluster) Write(name, contents string) {
	c.T.Helper()
	if err := os.WriteFile(filepath.Join(c.Dir, name), []byte(contents), 0o600); err != nil {
		c.T.Fatal(err)
	}
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Err returns nil for exit status 0.
func (r Result) Err() error {
	if r.Code == 0 {
		return nil
	}
	return errors.New(r.Stdout + r.Stderr)
}

// Capture runs any command. One that cannot start has the code -1.
func Capture(command *exec.Cmd) Result {
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && command.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Answer runs a muster command with this text on its standard input. Only the daemon, the demo and what a test starts through
// Command do enough at once to need the race detector.
func (c *Cluster) Answer(input string, args ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	command := c.Command(ctx, args...)
	if plainMuster != "" && c.Program == Muster && !slices.Contains(args, "demo") {
		command.Path = plainMuster
	}
	command.Stdin = strings.NewReader(input)
	return Capture(command)
}

// Try runs a muster command.
func (c *Cluster) Try(args ...string) Result { return c.Answer("", args...) }

// Run returns the output of a muster command that must succeed.
func (c *Cluster) Run(args ...string) string {
	c.T.Helper()
	result := c.Try(args...)
	if err := result.Err(); err != nil {
		c.T.Fatalf("muster %s: exit status %d\n%v", strings.Join(args, " "), result.Code, err)
	}
	return result.Stdout
}

// Refuses checks that a muster command exits with 1, and says all of these things on stderr.
func (c *Cluster) Refuses(args []string, says ...string) Result {
	c.T.Helper()
	result := c.Try(args...)
	if result.Code != 1 {
		c.T.Fatalf("muster %s: exit status %d, want 1\n%s%s", strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	Contains(c.T, result.Stderr, says...)
	return result
}

// Apply writes cluster.yaml, and applies it with --yes.
func (c *Cluster) Apply(file string, flags ...string) string {
	c.T.Helper()
	c.Write("cluster.yaml", file)
	return c.Run(append([]string{"apply", "-f", "cluster.yaml", "--yes", "--timeout", "15m"}, flags...)...)
}

// PlanIsEmpty checks that cluster.yaml changes nothing, whatever is wrong with the fleet.
func (c *Cluster) PlanIsEmpty() {
	c.T.Helper()
	if shown := c.Run("plan", "-f", "cluster.yaml"); !slices.Contains(strings.Split(shown, "\n"), "No changes.") {
		c.T.Fatalf("the plan is not empty:\n%s", shown)
	}
}

// Contains checks that text has each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
