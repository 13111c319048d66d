package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// ErrLost means that the open file has been deleted or replaced. It can still be read, and what is written to it would be lost.
var ErrLost = errors.New("the file was deleted or replaced under the daemon, which has the only copy")

// LostAdvice is the way on from ErrLost.
const LostAdvice = "run muster backup FILE before you stop the daemon, and then muster restore FILE --replace-store"

// Check fails unless the store's path still leads to the open file.
func (s *Store) Check() error {
	info, err := os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !os.SameFile(info, s.file)) {
		return fmt.Errorf("cannot write to %s: %w: %s", s.path, ErrLost, LostAdvice)
	}
	return err
}
