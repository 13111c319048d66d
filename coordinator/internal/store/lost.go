package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
)

// ErrLost means that the open file has been deleted or replaced. It can still be read, and what is written to it would be lost.
var ErrLost = errors.New("the file was deleted or replaced under the daemon, which has the only copy")

// LostAdvice is the way on from ErrLost.
const LostAdvice = "run muster backup FILE before you stop the daemon, and then muster restore FILE --replace-store"

// Check fails unless the store's path still leads to the open file.
func (s *Store) Check() error {
	if s.journal != nil {
		return nil
	}
	info, err := os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !os.SameFile(info, s.file)) {
		return fmt.Errorf("cannot write to %s: %w: %s", s.path, ErrLost, LostAdvice)
	}
	return err
}

// bbolt's first two pages each hold a header and its FNV-1a sum, at these offsets. Transactions write them in turn.
const (
	headerStart = 16
	headerSum   = 72
	headerEnd   = 80
)

// MayHaveLostAWrite reports whether one of the two headers is damaged. bbolt then opens the file by the other,
// without a word, and that may be one transaction older. The next write mends the header.
func (s *Store) MayHaveLostAWrite() (bool, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	for page := range 2 {
		header := make([]byte, headerEnd)
		if _, err := file.ReadAt(header, int64(page*s.db.Info().PageSize)); err != nil {
			return false, fmt.Errorf("cannot read %s: %w", s.path, err)
		}
		sum := fnv.New64a()
		sum.Write(header[headerStart:headerSum])
		if sum.Sum64() != binary.NativeEndian.Uint64(header[headerSum:]) {
			return true, nil
		}
	}
	return false, nil
}
