package events_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/pkg/client"
)

func open(t *testing.T) (*store.Store, *events.Log) {
	t.Helper()
	db, _, err := store.Open(filepath.Join(t.TempDir(), "muster.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db, reopen(t, db)
}

func reopen(t *testing.T, db events.Store) *events.Log {
	t.Helper()
	log, err := events.Open(db)
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func TestAFloodOfOneKindLeavesTheOthers(t *testing.T) {
	db, log := open(t)
	log.Add(client.Event{Kind: events.Command, User: "root", Message: "approved"})
	for i := range events.Kept + 700 {
		log.Add(client.Event{Kind: events.Node, Message: "is failed"})
		if i%5000 == 0 || i == events.Kept+699 {
			if err := log.Save(); err != nil {
				t.Fatal(err)
			}
		}
	}
	all := reopen(t, db).After(t.Context(), 0)
	if len(all) != events.Kept+1 || all[0].User != "root" || all[1].Sequence != 702 {
		t.Errorf("%d events are left, from %+v", len(all), all[:2])
	}
}

type fullDisk struct {
	events.Store
	full bool
}

func (d *fullDisk) WriteEvents(added []client.Event, dropped []uint64) error {
	if d.full {
		return errors.New("no space left")
	}
	return d.Store.WriteEvents(added, dropped)
}

func TestAFailedWriteIsMadeUpFor(t *testing.T) {
	db, _ := open(t)
	disk := &fullDisk{db, true}
	log := reopen(t, disk)
	log.Add(client.Event{Kind: events.Cloud, Message: "one\x1b[2J\nline"})
	if log.Save() == nil {
		t.Fatal("a full disk went unnoticed")
	}
	disk.full = false
	log.Add(client.Event{Kind: events.Daemon, Message: "two"})
	log.After(t.Context(), 1)
	if all := reopen(t, db).After(t.Context(), 0); len(all) != 2 || all[0].Message != `one\x1b[2J` || all[0].Output != "line" {
		t.Errorf("the store has %+v", all)
	}
}

func TestAfterWaitsForNews(t *testing.T) {
	_, log := open(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if found := log.After(ended, 99); len(found) != 0 {
		t.Errorf("an empty log has %+v", found)
	}
	go log.Add(client.Event{Kind: events.Node, Message: "is ready"})
	if found := log.After(t.Context(), 0); len(found) != 1 {
		t.Errorf("the follower got %+v", found)
	}
}
