//go:build bench

package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/pkg/client"
)

// DaemonLog is a file in a served cluster's Dir.
const DaemonLog = "daemon.log"

// Cluster is an operator's directory, with the state directory in it, and a daemon.
type Cluster struct {
	Dir, StateDir string
	// Muster is the program.
	Muster string
	API    *client.Client

	stop func(context.Context) error
}

func newCluster() (*Cluster, error) {
	muster, err := filepath.Abs(filepath.Join(*Bin, "muster"))
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "muster-bench-")
	state := filepath.Join(dir, "state")
	return &Cluster{Dir: dir, StateDir: state, Muster: muster, API: client.New(state)}, err
}

// Serve returns a cluster with no nodes yet, whose daemon answers and has env added to its environment.
func Serve(ctx context.Context, env ...string) (*Cluster, error) {
	c, err := newCluster()
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(c.Dir, DaemonLog))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	daemon := c.Command(context.WithoutCancel(ctx), c.Muster, "serve")
	daemon.Stderr = log
	// Ctrl-C must leave it running, to destroy the nodes.
	daemon.Env, daemon.SysProcAttr = append(daemon.Env, env...), &syscall.SysProcAttr{Setpgid: true}
	if err := daemon.Start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.Dir))
	}
	c.stop = func(ctx context.Context) error {
		_, err := c.Run(ctx, c.Muster, "destroy", "--yes")
		return errors.Join(err, daemon.Process.Signal(syscall.SIGTERM), daemon.Wait())
	}
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err = Poll(starting, "muster serve answers", 20*time.Millisecond, func() bool {
		_, err := c.API.Status(starting, 0)
		return err == nil
	})
	if err != nil {
		c.Close(&err)
	}
	return c, err
}

// Simulate returns a ready cluster of simulated agents. Its daemon is real, and runs with them in the capped container.
func Simulate(ctx context.Context, nodes int) (*Cluster, error) {
	c, err := newCluster()
	if err != nil {
		return nil, err
	}
	held := exec.CommandContext(context.WithoutCancel(ctx), "test/bench/capped", "scale", "-nodes", fmt.Sprint(nodes), "-hold", c.StateDir)
	held.Env, held.Stderr = append(os.Environ(), "SHARE="+c.Dir), os.Stderr
	hold, inErr := held.StdinPipe()
	ready, outErr := held.StdoutPipe()
	err = errors.Join(inErr, outErr)
	if err == nil {
		err = held.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.Dir))
	}
	c.stop = func(context.Context) error { return errors.Join(hold.Close(), held.Wait()) }
	_, err = ready.Read(make([]byte, 1))
	if err != nil {
		c.Close(&err)
	}
	return c, err
}

// Close removes the cluster, also after an interrupt, and adds any failure to err.
func (c *Cluster) Close(err *error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	if failure := c.stop(ctx); failure != nil {
		*err = errors.Join(*err, fmt.Errorf("cannot remove the cluster, whose state is kept in %s: %w", c.Dir, failure))
		return
	}
	*err = errors.Join(*err, os.RemoveAll(c.Dir))
}

// Write puts a file in Dir.
func (c *Cluster) Write(name, contents string) error {
	return os.WriteFile(filepath.Join(c.Dir, name), []byte(contents), 0o600)
}

// Apply applies cluster.yaml.
func (c *Cluster) Apply(ctx context.Context, flags ...string) error {
	_, err := c.Run(ctx, c.Muster, append([]string{"apply", "-f", "cluster.yaml", "--yes"}, flags...)...)
	return err
}

// Command prepares a program to run in Dir.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.WaitDelay = c.Dir, 5*time.Second
	command.Env = append(os.Environ(), "MUSTER_STATE_DIR="+c.StateDir, "ANSIBLE_CONFIG="+filepath.Join(c.Dir, "ansible.cfg"),
		"ANSIBLE_HOME="+filepath.Join(c.Dir, "ansible"), "LC_ALL=C.UTF-8")
	return command
}

// Run returns a program's standard output.
func (c *Cluster) Run(ctx context.Context, program string, args ...string) (string, error) {
	output, _, err := c.Time(ctx, program, args...)
	return output, err
}

// Time also returns how long the program took, from its start to its exit. Its output goes to a file meanwhile.
func (c *Cluster) Time(ctx context.Context, program string, args ...string) (string, time.Duration, error) {
	stdout, err := os.CreateTemp(c.Dir, "output")
	if err != nil {
		return "", 0, err
	}
	defer os.Remove(stdout.Name())
	defer stdout.Close()
	var stderr strings.Builder
	command := c.Command(ctx, program, args...)
	command.Stdout, command.Stderr = stdout, &stderr
	began := time.Now()
	failure := command.Run()
	took := time.Since(began)
	output, err := os.ReadFile(stdout.Name())
	if failure != nil {
		err = fmt.Errorf("cannot run %s %s: %w\n%s%s", program, args[0], failure, output, &stderr)
	}
	return strings.TrimSpace(string(output)), took, err
}
