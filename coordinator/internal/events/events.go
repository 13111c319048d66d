// Package events is the durable, bounded record of who changed what.
package events

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// The kinds of event.
const (
	// Command is an operator's.
	Command = "command"
	// Daemon is what the coordinator decided or concluded.
	Daemon = "daemon"
	// Cloud is a resource that was made, changed or deleted.
	Cloud = "cloud"
	// Node is a change in a node's phase or facts.
	Node = "node"
)

const (
	// Kept is how many events of each kind stay. A node that flaps thus cannot push out what operators did.
	Kept           = 10000
	maxMessage     = 1000
	maxOutputLines = 20
)

// Store keeps events on disk.
type Store interface {
	// Events returns all, in order.
	Events() ([]client.Event, error)
	WriteEvents(added []client.Event, dropped []uint64) error
}

// Log is safe for concurrent use.
type Log struct {
	store   Store
	unsaved bell.Bell
	// writing is taken before mu.
	writing sync.Mutex

	mu   sync.Mutex // guards the rest
	kept map[string][]client.Event
	// last is the newest sequence number, and saved the newest on disk.
	last, saved uint64
	dropped     []uint64
	// added is closed and replaced with each event.
	added chan struct{}
}

// Open reads the stored events.
func Open(store Store) (*Log, error) {
	stored, err := store.Events()
	l := &Log{store: store, unsaved: bell.New(), kept: map[string][]client.Event{}, added: make(chan struct{})}
	for _, e := range stored {
		l.kept[e.Kind], l.last, l.saved = append(l.kept[e.Kind], e), e.Sequence, e.Sequence
	}
	return l, err
}

// Add numbers and dates an event, and takes any further lines of its message as its output. It does no I/O, so it may be called under any lock.
func (l *Log) Add(e client.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last++
	message, output, _ := strings.Cut(e.Message, "\n")
	e.Sequence, e.Time = l.last, time.Now().UTC()
	e.Message, e.Output = text.Line(message, maxMessage), strings.Join(text.Tail(output, maxOutputLines), "\n")
	kept := append(l.kept[e.Kind], e)
	if len(kept) > Kept {
		l.dropped, kept = append(l.dropped, kept[0].Sequence), kept[1:]
	}
	l.kept[e.Kind] = kept
	close(l.added)
	l.added = make(chan struct{})
	l.unsaved.Ring()
}

// Save returns once every event so far is on disk.
func (l *Log) Save() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	added, dropped, last := l.after(l.saved), l.dropped, l.last
	l.mu.Unlock()
	if len(added) == 0 {
		return nil
	}
	if err := l.store.WriteEvents(added, dropped); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.saved, l.dropped = last, l.dropped[len(dropped):]
	return nil
}

// Run saves events as they come, until ctx ends.
func (l *Log) Run(ctx context.Context) {
	const gather = 200 * time.Millisecond // a join storm shares its writes
	backoff := retry.Backoff{First: time.Second, Max: time.Minute}
	for retry.Sleep(ctx, gather, nil) == nil {
		select {
		case <-ctx.Done():
		case <-l.unsaved:
		}
		if err := l.Save(); err == nil {
			backoff.Reset()
		} else {
			slog.Error("cannot save events", "error", err)
			l.unsaved.Ring()
			_ = backoff.Wait(ctx)
		}
	}
}

// After returns the events that follow a sequence number, oldest first. With none yet, it waits for one until ctx ends.
func (l *Log) After(ctx context.Context, sequence uint64) []client.Event {
	l.mu.Lock()
	// After a restore, a follower may hold a number from the lost future.
	sequence = min(sequence, l.last)
	none, added := sequence == l.last, l.added
	l.mu.Unlock()
	if none {
		select {
		case <-ctx.Done():
		case <-added:
		}
	}
	l.mu.Lock()
	found := l.after(sequence)
	l.mu.Unlock()
	_ = l.Save() // so that a number which was shown is not used again after a crash; Run reports failures
	return found
}

func (l *Log) after(sequence uint64) []client.Event {
	found := []client.Event{}
	for _, kept := range l.kept {
		at, _ := slices.BinarySearchFunc(kept, sequence+1, func(e client.Event, s uint64) int { return cmp.Compare(e.Sequence, s) })
		found = append(found, kept[at:]...)
	}
	slices.SortFunc(found, func(a, b client.Event) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return found
}
