package storage

import (
	"os"
	"testing"

	"github.com/muster/muster/agent/internal/step/steptest"
)

func TestQuickScanReadsBothEnds(t *testing.T) {
	if testing.Short() {
		t.Skip("reads some 400 MiB")
	}
	const size = 200*scanChunk + 512
	for offset, found := range map[int64]bool{0: true, size - 1: true, 99 * scanChunk: true, 100 * scanChunk: false} {
		disk, err := os.Create(t.TempDir() + "/disk")
		if err != nil {
			t.Fatal(err)
		}
		if _, err := disk.WriteAt([]byte{1}, offset); err != nil || disk.Truncate(size) != nil || disk.Close() != nil {
			t.Fatal("cannot make the disk", err)
		}
		if err := checkBlank(t.Context(), new(steptest.Job), disk.Name(), true); (err != nil) != found {
			t.Errorf("with a byte at %d: %v", offset, err)
		}
	}
}
