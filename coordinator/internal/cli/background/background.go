// Package background starts a cluster's daemon as a process that outlives the command and its terminal.
package background

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/pkg/client"
)

// startTimeout leaves room for a first start, which copies the agents, and for a large store.
const startTimeout = 2 * time.Minute

// Daemon is one that Ensure started.
type Daemon struct {
	PID int
	// Log is the whole path of its log.
	Log string
}

// Ensure returns once a daemon answers on the state directory. If none does, it starts "program serve", and returns that daemon.
// It does so with an error too, where the daemon runs on without having answered.
func Ensure(ctx context.Context, program, stateDir string) (*Daemon, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	stateDir, err := filepath.Abs(stateDir)
	if err != nil {
		return nil, err
	}
	if err := probe(ctx, stateDir); !errors.Is(err, client.ErrNoDaemon) {
		return nil, err
	}
	if err := checkOurs(stateDir, systemLayout); err != nil {
		return nil, err
	}
	lock, err := lockDir(ctx, stateDir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	// Another command may have started one while this one waited for the lock.
	if err := probe(ctx, stateDir); !errors.Is(err, client.ErrNoDaemon) {
		return nil, err
	}
	p, err := start(program, stateDir)
	if err != nil {
		return nil, fmt.Errorf("cannot start the daemon: %w", err)
	}
	return await(ctx, p, stateDir)
}

func probe(ctx context.Context, stateDir string) error {
	_, err := api.Page.Call(ctx, client.New(stateDir), api.None{})
	return err
}

func newBackoff() retry.Backoff {
	return retry.Backoff{First: 10 * time.Millisecond, Max: 200 * time.Millisecond}
}

// lockDir makes the state directory, and waits until no other command is starting a daemon there. Closing the file ends the turn.
func lockDir(ctx context.Context, stateDir string) (*os.File, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state directory (%w): pass another --state-dir", err)
	}
	// NFS locks only what is open for writing, which a directory cannot be.
	lock, err := os.OpenFile(filepath.Join(stateDir, "up.lock"), os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot write in the state directory (%w): pass another --state-dir", err)
	}
	backoff := newBackoff()
	for {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			return lock, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			lock.Close()
			return nil, fmt.Errorf("cannot lock %s (%w): run muster serve, and then muster apply", lock.Name(), err)
		case backoff.Wait(ctx) != nil:
			lock.Close()
			return nil, fmt.Errorf("%s: another muster up is still starting the daemon; see %s", whyEnded(ctx), filepath.Join(stateDir, LogName))
		}
	}
}

func await(ctx context.Context, p *process, stateDir string) (*Daemon, error) {
	backoff := newBackoff()
	for {
		// The end is read first. If the process lost to a daemon that was started by hand, that one then still counts.
		ended := p.hasEnded()
		answers := probe(ctx, stateDir) == nil
		switch {
		case ended && answers:
			return nil, nil
		case ended:
			return nil, p.failure()
		case answers:
			return &p.Daemon, nil
		case backoff.Wait(ctx) != nil:
			return &p.Daemon, fmt.Errorf("%s: the daemon has not answered yet; see its log, and run the command again", whyEnded(ctx))
		}
	}
}

func whyEnded(ctx context.Context) string {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "gave up after " + startTimeout.String()
	}
	return "interrupted"
}
