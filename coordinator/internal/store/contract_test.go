package store_test

import (
	"path/filepath"
	"testing"

	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/coordinator/internal/store/storetest"
)

func TestAFileKeepsTheContract(t *testing.T) {
	path := filepath.Join(t.TempDir(), store.FileName)
	storetest.Contract(t, func() (*store.Store, store.Contents, error) { return store.Open(path) })
}
