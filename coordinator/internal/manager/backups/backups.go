// Package backups takes encrypted backups on a schedule and after each change, and deletes those that have expired.
package backups

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/backup"
	"github.com/muster/muster/coordinator/internal/backup/vault"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/pkg/client"
)

const (
	// pause is between two looks, and the first after a failure.
	pause = 2 * time.Second
	// backupTimeout is for all of one backup.
	backupTimeout = 15 * time.Minute
)

// Schedule says where backups go, and when. With no Vault, none is taken.
type Schedule struct {
	Vault      vault.Vault
	Recipients backup.Recipients
	Every      time.Duration
	Keep       vault.Retention
}

// record is a backup, and when it was taken by this daemon's clock. That is zero for one whose name is from the future.
type record struct {
	vault.Entry
	at time.Time
}

// Manager implements manager.Manager.
type Manager struct {
	Schedule
	State *state.State
	// Take returns a backup file.
	Take func() ([]byte, error)

	mu sync.Mutex // guards the rest
	// last is the newest that is known to be in the vault, once that has been listed.
	last   record
	listed bool
	// failure is that of the last try.
	failure error
}

// markOf changes with each decision of an operator that a restore could not do without. It changes again when the nodes have carried
// that out, as their keys and what they publish are in the state only then. It goes in the file's name, for the next daemon to read.
// It is empty while a backup would be of no use, or would pass an older state off as the newest.
func (m *Manager) markOf(v *state.View) string {
	if !v.Desired.Live() || v.Restore.Unconfirmed {
		return ""
	}
	mark := sha256.New()
	fmt.Fprintln(mark, v.Desired.Revision, v.Desired.Agent.ID(), v.Restore.Floor, v.Access, v.Secrets.RootID(), m.Recipients)
	underWay := func(n *roster.Node) bool { return n.Wanted() && !n.Adopted && n.Ready.IsZero() }
	busy := v.Work.Pending || v.Rollout.State == client.RolloutRunning || v.Secrets.Rotation.Stage != pki.Rest
	if !busy && !slices.ContainsFunc(v.Roster.Nodes(), underWay) {
		fmt.Fprintln(mark, v.Roster.Departed(), v.KeyringID)
	}
	return fmt.Sprintf("%.4x", mark.Sum(nil))
}

// Ensure takes the backup that is due.
func (m *Manager) Ensure(ctx context.Context) (time.Duration, error) {
	if m.Vault == nil {
		return 24 * time.Hour, nil
	}
	bounded, cancel := context.WithTimeout(ctx, backupTimeout)
	defer cancel()
	err := m.backUpIfDue(bounded)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil && m.failure == nil && ctx.Err() == nil {
		m.State.Log("", "cannot back up: %v", err)
	}
	m.failure = err
	return pause, err
}

func (m *Manager) backUpIfDue(ctx context.Context) error {
	last, listed, _ := m.outcome()
	if !listed {
		own, err := m.list(ctx)
		if err != nil {
			return err
		}
		if len(own) > 0 {
			last.Entry = own[0]
		}
		if !last.Taken.After(time.Now()) {
			last.at = last.Taken
		}
		m.note(last)
	}
	mark := state.Read(m.State, m.markOf)
	if mark == "" || (mark == last.Mark && time.Since(last.at) < m.Every) {
		return nil
	}
	return m.backUp(ctx, mark, last.Entry)
}

func (m *Manager) backUp(ctx context.Context, mark string, last vault.Entry) error {
	file, err := m.Take()
	if err != nil {
		return err
	}
	manifest, err := backup.Check(file)
	if err == nil {
		file, err = m.Recipients.Encrypt(file)
	}
	if err != nil || manifest.Cluster == "" { // it may just have been destroyed
		return err
	}
	entry := vault.Entry{Cluster: manifest.Cluster, ClusterID: manifest.ClusterID, Taken: manifest.Taken.Truncate(time.Millisecond), Mark: mark}
	if !entry.Taken.After(last.Taken) { // the newest must sort last, also after the clock was set back
		entry.Taken = last.Taken.Add(time.Millisecond)
	}
	if err := m.Vault.Put(ctx, entry.Name(), file); err != nil {
		return fmt.Errorf("cannot write to %s: %w", m.Vault, err)
	}
	m.note(record{entry, time.Now()})
	m.State.Log("", "backed up revision %d to %s/%s", manifest.Revision, m.Vault, entry.Name())
	if err := m.prune(ctx); err != nil {
		slog.Warn("cannot delete the backups that have expired", "error", err) // the next backup tries again
	}
	return nil
}

// list leaves out other clusters' backups.
func (m *Manager) list(ctx context.Context) ([]vault.Entry, error) {
	all, err := vault.List(ctx, m.Vault)
	return slices.DeleteFunc(all, func(e vault.Entry) bool { return e.ClusterID != m.State.CA.ClusterID }), err
}

func (m *Manager) prune(ctx context.Context) error {
	own, err := m.list(ctx)
	if err != nil {
		return err
	}
	for _, entry := range m.Keep.Expired(own) {
		if err := m.Vault.Delete(ctx, entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) note(last record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last, m.listed = last, true
}

func (m *Manager) outcome() (last record, listed bool, failure error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last, m.listed, m.failure
}
