// Package storetest has the contract that a store keeps, wherever it is.
package storetest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/pkg/client"
)

// Open opens the same store each time. The last one has been closed by then.
type Open func() (*store.Store, store.Contents, error)

// model is what the store should hold.
type model struct {
	store.Contents
	nodes  map[string]roster.Record
	events []client.Event
	random *rand.ChaCha8
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contract writes to an empty store, and reads it again after each round. Its commits are beyond etcd's limits on a request's size
// and operations, and add up to several times the store.
func Contract(t *testing.T, open Open) {
	m := model{Contents: store.Contents{Resources: map[plan.Key]string{}}, nodes: map[string]roster.Record{}, random: rand.NewChaCha8([32]byte{1})}
	for round := range 5 {
		db, got, err := open()
		must(t, err)
		m.check(t, fmt.Sprint("round ", round), db, got)
		m.change(t, db, round)

		file, _, err := db.Snapshot()
		path := filepath.Join(t.TempDir(), store.FileName)
		must(t, errors.Join(err, db.Close(), os.WriteFile(path, file, 0o600)))
		copied, got, err := store.Open(path)
		must(t, err)
		m.check(t, "a snapshot", copied, got)
		must(t, copied.Close())
	}
}

func (m *model) change(t *testing.T, db *store.Store, round int) {
	served := map[setting.Kind][]byte{"empty": {}, "new": make([]byte, 2<<20)}
	_, _ = m.random.Read(served["new"])
	if m.Desired != nil {
		served["kept"] = m.Desired.Served["new"]
	}
	m.Desired = &desired.State{Revision: round + 1, Served: served}
	m.Secrets = &pki.Secrets{ClusterID: "id"}
	m.Access = &[]store.Credential{{Name: fmt.Sprint("user-", round)}}
	large := store.Contents{Desired: m.Desired, Secrets: m.Secrets, Access: m.Access, Resources: map[plan.Key]string{}}
	for i := range 300 {
		name := fmt.Sprint("node-", i*(round+1))
		m.nodes[name] = roster.Record{Name: name, Generation: uint64(round)}
		large.Nodes = append(large.Nodes, m.nodes[name])
		large.Resources[plan.Key{Kind: "port", Name: name}] = strings.Repeat("x", (i+round)%2) // an empty id forgets the key
	}
	must(t, db.Write(large))
	maps.Copy(m.Resources, large.Resources)
	maps.DeleteFunc(m.Resources, func(_ plan.Key, id string) bool { return id == "" })

	m.Work = &store.Work{Error: fmt.Sprint(round)}
	added := []client.Event{{Sequence: uint64(2*round + 1), Message: "first"}, {Sequence: uint64(2*round + 2), Message: "second"}}
	m.events = append(m.events, added...)
	must(t, errors.Join(db.Write(store.Contents{Work: m.Work}), db.WriteEvents(added, nil), db.WriteEvents(nil, []uint64{m.events[0].Sequence})))
	m.events = m.events[1:]
}

func (m *model) check(t *testing.T, what string, db *store.Store, got store.Contents) {
	t.Helper()
	m.Nodes = nil
	for _, name := range slices.Sorted(maps.Keys(m.nodes)) {
		m.Nodes = append(m.Nodes, m.nodes[name])
	}
	for field, want := range reflect.ValueOf(m.Contents).Fields() {
		if !reflect.DeepEqual(reflect.ValueOf(got).FieldByIndex(field.Index).Interface(), want.Interface()) {
			t.Fatalf("%s: %s is not as it was written", what, field.Name)
		}
	}
	if events, err := db.Events(); err != nil || !reflect.DeepEqual(events, m.events) {
		t.Fatalf("%s: the events are %v (%v), want %v", what, events, err, m.events)
	}
}
