package storage

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/store"
)

func TestAStoreWithADamagedHeaderOpensAsABackupDoes(t *testing.T) {
	const txid = 64 // in each of bbolt's first two pages
	for _, flip := range []int{-1, txid, os.Getpagesize() + txid} {
		dir := t.TempDir()
		db, _, err := Open(dir)
		must(t, err)
		must(t, db.Write(store.Contents{Secrets: &pki.Secrets{ClusterID: "id"}, Work: &store.Work{Pending: true}}))
		must(t, errors.Join(db.Write(store.Contents{Work: &store.Work{Pending: true, Deletions: []string{"x"}}}), db.Close()))
		damaged := flip >= 0
		if damaged {
			path := filepath.Join(dir, store.FileName)
			file, err := os.ReadFile(path)
			must(t, err)
			file[flip] ^= 1
			must(t, os.WriteFile(path, file, 0o600))
		}

		db, stored, err := Open(dir)
		must(t, err)
		if held := stored.Restore != nil && stored.Restore.Unconfirmed; held != damaged || stored.Work.Pending == damaged {
			t.Errorf("with byte %d flipped: held is %t, and the work is %+v", flip, held, stored.Work)
		}
		if again, err := db.MayHaveLostAWrite(); again || err != nil {
			t.Errorf("with byte %d flipped the header is not mended: %v", flip, err)
		}
		must(t, db.Close())
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
