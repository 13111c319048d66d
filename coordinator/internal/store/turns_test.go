package store

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/coordinator/internal/rollout"
)

// format1With writes a store of format 1 that has only these entries, in one bucket.
func format1With(t *testing.T, in []byte, records map[string]string) string {
	path := filepath.Join(t.TempDir(), FileName)
	db, err := bolt.Open(path, 0o600, nil)
	must(t, err)
	defer db.Close()
	must(t, db.Update(func(tx *bolt.Tx) error {
		var sum uint64
		put := func(name, key, value []byte) {
			bucket, err := tx.CreateBucketIfNotExists(name)
			must(t, err)
			must(t, bucket.Put(key, value))
			sum ^= entrySum(name, key, value)
		}
		put(metaBucket, formatKey, []byte("1"))
		for name, record := range records {
			put(in, []byte(name), []byte(record))
		}
		return tx.Bucket(metaBucket).Put(sumKey, binary.BigEndian.AppendUint64(nil, sum))
	}))
	return path
}

func TestTheTurnsOfFormat1GetTheirOperations(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	turns := map[string]rollout.Turn{
		`{}`: {},
		`{"stage":"settle","began":"2026-01-02T03:04:05Z","inactive":"a b","well":"2026-01-02T03:04:05Z"}`: {
			Operation: rollout.OpSettings, Stage: rollout.Settle, Began: at, Inactive: "a b", ReadySince: at},
		`{"stage":"settle","agent":true,"ailing":true,"ill":"2026-01-02T03:04:05Z","failure":"it hangs"}`: {
			Operation: rollout.OpUpgrade, Stage: rollout.Settle, FailedBefore: true, UnhealthySince: at, Failure: "it hangs"},
		`{"stage":"cloud","newServer":true,"asked":true}`:    {Operation: rollout.OpReplace, Stage: rollout.Cloud, Asked: true},
		`{"stage":"settle","newServer":true,"restore":true}`: {Operation: rollout.OpReplace, Stage: rollout.Settle, Soak: true},
		`{"stage":"settle","restore":true}`:                  {Operation: rollout.OpRestoreDrift, Stage: rollout.Settle, Soak: true},
		`{"newServer":true,"unproven":true}`:                 {Operation: rollout.OpReplace, Unproven: true},
		`{"unproven":true}`:                                  {Operation: rollout.OpSettings, Unproven: true},
	}
	records := map[string]string{}
	for turn := range turns { // each node is named after its turn
		records[turn] = fmt.Sprintf(`{"name":%q,"turn":%s}`, turn, turn)
	}
	path := format1With(t, nodesBucket, records)
	for _, when := range []string{"in format 1", "once migrated"} {
		s, got, err := Open(path)
		must(t, err)
		if len(got.Nodes) != len(turns) {
			t.Errorf("%s, there are %d nodes, want %d", when, len(got.Nodes), len(turns))
		}
		for _, n := range got.Nodes {
			if n.Turn != turns[n.Name] {
				t.Errorf("%s, %s opens as %+v, want %+v", when, n.Name, n.Turn, turns[n.Name])
			}
		}
		must(t, s.Write(Contents{}))
		must(t, s.Close())
	}
}
