package store

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

const configSize = 256 << 10

func newConfig() []byte {
	config := make([]byte, configSize)
	_, _ = rand.Read(config)
	return config
}

// sharedBy returns a State that serves one config, while each of its roles stays on a copy of another.
func sharedBy(roles int, config, former []byte) *desired.State {
	state := &desired.State{
		Bundle: &cluster.Bundle{Files: map[setting.File][]byte{"w.ign": config, "empty": {}}},
		Served: map[setting.Kind][]byte{"worker": bytes.Clone(config)},
		Former: map[string]*wire.Assignment{},
	}
	for i := range roles {
		state.Former[fmt.Sprint(i)] = &wire.Assignment{Ignition: &wire.Ignition{Config: bytes.Clone(former)}}
	}
	return state
}

func opened(t *testing.T, path string) (*Store, Contents) {
	t.Helper()
	s, contents, err := Open(path)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s, contents
}

func countFiles(t *testing.T, s *Store) (count int) {
	must(t, s.db.View(func(tx *bolt.Tx) error {
		return each(tx, filesBucket, func(_, _ []byte) error {
			count++
			return nil
		})
	}))
	return count
}

func checkShared(t *testing.T, state *desired.State) {
	t.Helper()
	if &state.Bundle.Files["w.ign"][0] != &state.Served["worker"][0] || &state.Former["0"].Ignition.Config[0] != &state.Former["1"].Ignition.Config[0] {
		t.Error("equal files are in memory twice")
	}
}

func TestTheStoreGrowsNeitherWithRolesNorWithChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	s, _ := opened(t, path)
	var want *desired.State
	former := newConfig()
	for revision := range 8 {
		config := newConfig()
		want, former = sharedBy(20, config, former), config
		want.Revision = revision + 1
		must(t, s.Write(Contents{Desired: want}))
	}
	snapshot, held, err := s.Snapshot()
	must(t, err)
	if held.Revision != want.Revision {
		t.Errorf("the snapshot is said to hold revision %d, want %d", held.Revision, want.Revision)
	}
	// A change needs room for the new config before the oldest goes.
	if count := countFiles(t, s); len(snapshot) > 5*configSize || count != 2 {
		t.Errorf("the store has %d bytes and %d files for two configs of %d bytes", len(snapshot), count, configSize)
	}
	must(t, s.Close())
	s, got := opened(t, path)
	if !reflect.DeepEqual(got.Desired, want) {
		t.Error("what was read is not what was written")
	}
	checkShared(t, got.Desired)
	must(t, s.Write(Contents{Work: &Work{}}))
	kept := countFiles(t, s)
	must(t, s.Write(Contents{Desired: &desired.State{}}))
	if left := countFiles(t, s); kept != 2 || left != 0 {
		t.Errorf("the store had %d files while two were in use, and %d when none was", kept, left)
	}
}

func TestAFileIsWrittenOnlyWhenNew(t *testing.T) {
	s, _ := opened(t, filepath.Join(t.TempDir(), FileName))
	state := sharedBy(4, newConfig(), newConfig())
	must(t, s.Write(Contents{Desired: state}))
	state.Bundle.Files["small"] = []byte("new")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, s.Write(Contents{Desired: state}))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated >= configSize {
		t.Errorf("a write beside the configs allocated %d bytes, which is a copy of one", allocated)
	}
}

func TestADamagedFileIsRefused(t *testing.T) {
	path, config := filepath.Join(t.TempDir(), FileName), newConfig()
	s, _ := opened(t, path)
	must(t, s.Write(Contents{Desired: sharedBy(0, config, nil)}))
	must(t, s.Close())
	data, err := os.ReadFile(path)
	must(t, err)
	data[bytes.Index(data, config)+configSize/2] ^= 1
	must(t, os.WriteFile(path, data, 0o600))
	if _, _, err := Open(path); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}
