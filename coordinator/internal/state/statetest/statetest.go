// Package statetest makes states for tests.
package statetest

import (
	"path/filepath"
	"testing"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
)

// Open returns a state that has these contents, in a store of its own. Its Start has yet to be called.
func Open(t *testing.T, contents store.Contents) *state.State {
	db, _, err := store.Open(filepath.Join(t.TempDir(), store.FileName))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	contents.Resources = map[plan.Key]string{}
	s, err := state.Open(db, contents)
	if err != nil {
		t.Fatal(err)
	}
	return s
}
