package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	startTimeout = time.Minute
	// stopGrace is how long an agent has after each signal.
	stopGrace    = 10 * time.Second
	consoleBytes = 64 << 10
)

// lockHolder asks the kernel who runs in this root. Unlike a recorded pid, the answer cannot be stale.
func (r root) lockHolder() (pid int, locked bool, err error) {
	file, err := os.Open(r.path(wire.AgentLockPath))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, fmt.Errorf("cannot tell whether an agent runs: %w", err)
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil {
		return 0, false, fmt.Errorf("cannot test the lock on %s: %w", file.Name(), err)
	}
	return int(lock.Pid), lock.Type != syscall.F_UNLCK, nil
}

// launch starts the agent unless it runs already, and records that once it holds its lock.
func (r root) launch(ctx context.Context, found *server, agentPath string) error {
	_, locked, err := r.lockHolder()
	if err == nil && !locked {
		err = r.start(ctx, agentPath)
	}
	if err != nil {
		return err
	}
	found.running = true
	return r.advance(&found.record, started)
}

func (r root) start(ctx context.Context, agentPath string) error {
	agentPath, err := filepath.Abs(agentPath)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(r.path(logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	// The agent outlives ctx and the daemon, and inherits none of the daemon's credentials.
	agent := exec.CommandContext(context.WithoutCancel(ctx), agentPath, "run", "--root", string(r))
	agent.Dir, agent.Stdout, agent.Stderr = string(r), log, log
	agent.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + string(r)}
	agent.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := agent.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		_ = agent.Wait() // ProcessState has the result
		close(ended)
	}()

	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout,
		fmt.Errorf("its agent has not started after %s: see %s", startTimeout, r.path(logName)))
	defer cancel()
	for pause := lockPoll(); ; {
		// An agent that ended may have given way to another, so the lock is tested after it.
		var gone bool
		select {
		case <-ended:
			gone = true
		default:
		}
		if _, locked, err := r.lockHolder(); locked || err != nil {
			return err
		}
		if gone {
			output, err := r.logTail()
			return errors.Join(fmt.Errorf("its agent ended at once (%s): %s", agent.ProcessState, strings.Join(text.Tail(output, 3), "; ")), err)
		}
		if err := retry.Sleep(ctx, pause.Next(), ended); err != nil {
			return err
		}
	}
}

func lockPoll() retry.Backoff {
	return retry.Backoff{First: 4 * time.Millisecond, Max: 100 * time.Millisecond}
}

// stop returns once no agent holds the lock.
func (r root) stop(ctx context.Context) error {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if err := r.signal(signal); err != nil {
			return err
		}
		for pause, deadline := lockPoll(), time.Now().Add(stopGrace); time.Now().Before(deadline); {
			if _, locked, err := r.lockHolder(); !locked {
				return err
			}
			if err := pause.Wait(ctx); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("its agent still holds %s after SIGKILL", r.path(wire.AgentLockPath))
}

func (r root) signal(signal syscall.Signal) error {
	pid, locked, err := r.lockHolder()
	if !locked {
		return err
	}
	if pid <= 0 {
		return fmt.Errorf("its agent runs in another pid namespace: stop the process that holds %s", r.path(wire.AgentLockPath))
	}
	// The handle pins one process. If the pid holds the lock after that, the process is the agent.
	agent, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer func() { _ = agent.Release() }()
	if again, locked, err := r.lockHolder(); !locked || again != pid {
		return err
	}
	if err := agent.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("cannot stop its agent, process %d: %w", pid, err)
	}
	return nil
}

func (r root) logTail() (string, error) {
	log, err := os.Open(r.path(logName))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("cannot read an agent's log: %w", err)
	}
	defer log.Close()
	size, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return "", fmt.Errorf("cannot read an agent's log: %w", err)
	}
	tail, err := io.ReadAll(io.NewSectionReader(log, max(0, size-consoleBytes), consoleBytes))
	return string(tail), err
}
