package store

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// recordedStore unpacks the store that the first release wrote.
func recordedStore(t *testing.T) string {
	recording, err := os.ReadFile("../../../test/process/testdata/formats/1.tar.gz")
	must(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(recording))
	must(t, err)
	for archive := tar.NewReader(unpacked); ; {
		header, err := archive.Next()
		must(t, err)
		if filepath.Base(header.Name) == FileName {
			data, err := io.ReadAll(archive)
			must(t, err)
			path := filepath.Join(t.TempDir(), FileName)
			must(t, os.WriteFile(path, data, 0o600))
			return path
		}
	}
}

func metaValue(t *testing.T, s *Store, key []byte) (value string) {
	must(t, s.db.View(func(tx *bolt.Tx) error {
		value = string(tx.Bucket(metaBucket).Get(key))
		return nil
	}))
	return value
}

func TestTheFirstWriteMigratesARecordedStore(t *testing.T) {
	path := recordedStore(t)
	before, err := os.ReadFile(path)
	must(t, err)
	s, want := opened(t, path)
	var written desired.State
	must(t, json.Unmarshal([]byte(metaValue(t, s, desiredKey)), &written))
	if !reflect.DeepEqual(want.Desired, &written) || len(written.Bundle.Files) != 3 || len(want.Nodes) == 0 {
		t.Errorf("got %+v, want %+v", want.Desired, written)
	}
	must(t, s.Close())
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
		t.Errorf("opening changed the file (%v)", err)
	}

	s, handedOut := opened(t, path)
	handedOut.Desired.Revision++ // a caller's changes count only once it writes them
	handedOut.Nodes[0].Generation++
	must(t, s.WriteEvents([]client.Event{{Sequence: 1000}}, nil))
	if got := metaValue(t, s, formatKey); got != "1" {
		t.Errorf("after an event the format is %s", got)
	}
	want.Work = &Work{Paused: true}
	must(t, s.Write(Contents{Work: want.Work}))
	must(t, s.Close())
	s, got := opened(t, path)
	if !reflect.DeepEqual(got, want) || metaValue(t, s, formatKey) != "2" || countFiles(t, s) != 3 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAMigrationWithNoRoomChangesNothing(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), FileName), sharedBy(2, newConfig(), newConfig())
	s, _ := opened(t, path)
	var old batch
	old.set(metaBucket, formatKey, []byte("1"))
	put(&old, metaBucket, desiredKey, want)
	must(t, s.commit(old))
	must(t, s.Close())

	s, got := opened(t, path)
	checkShared(t, got.Desired)
	s.db.MaxSize = 1
	if err := s.Write(Contents{Work: &Work{Paused: true}}); err == nil {
		t.Fatal("a write with no room succeeded")
	}
	snapshot, _, err := s.Snapshot()
	must(t, err)
	backup := filepath.Join(t.TempDir(), FileName)
	must(t, os.WriteFile(backup, snapshot, 0o600))
	if copied, got := opened(t, backup); !reflect.DeepEqual(got.Desired, want) || got.Work != nil || metaValue(t, copied, formatKey) != "1" {
		t.Error("the failed write changed the store")
	}

	s.db.MaxSize = 0
	must(t, s.Write(Contents{}))
	must(t, s.Close())
	if s, got := opened(t, path); !reflect.DeepEqual(got.Desired, want) || got.Work != nil || countFiles(t, s) != 2 {
		t.Error("the next write did not migrate the store, or took up the failed one")
	}
}

func TestTheBalancerOfFormat1KeepsItsAddress(t *testing.T) {
	for stored, want := range map[string]*cluster.SharedIPs{
		`"10.213.1.9"`: {"load balancer api": {Address: netip.MustParseAddr("10.213.1.9")}},
		`""`:           nil,
	} {
		path := format1With(t, metaBucket, map[string]string{"balancer": stored})
		for _, when := range []string{"in format 1", "once migrated"} {
			s, got := opened(t, path)
			if !reflect.DeepEqual(got.Shared, want) {
				t.Errorf("%s, %s opens as %v, want %v", when, stored, got.Shared, want)
			}
			must(t, s.Write(Contents{}))
			must(t, s.Close())
		}
	}
}
