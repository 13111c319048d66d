package shared

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/coordinator/internal/store"
)

const (
	filePrefix, changePrefix = "file/", "change/"
	// A journal is long once it has this many changes, or they take more room than both the file and this.
	mostChanges, leastRoom = 5000, 2 << 20
	numberSize             = 8
)

// Journal implements store.Journal. A change of any size is one object, so no commit is too large for etcd, and none is half made.
type Journal struct {
	keys Keys
	// file and change are the last numbers that were given out. A file begins with the number of the last change that it holds.
	file, change uint64
	// The changes since the file are so many, and take so much room.
	changes, changesSize, fileSize int
}

// OpenJournal reads only the keys' names, so that a damaged journal can be restarted.
func OpenJournal(keys Keys) (*Journal, error) {
	file, fileErr := lastNumber(keys, filePrefix)
	change, changeErr := lastNumber(keys, changePrefix)
	if err := errors.Join(fileErr, changeErr); err != nil {
		return nil, err
	}
	return &Journal{keys: keys, file: file, change: change}, nil
}

func numbered(prefix string, number uint64) string { return fmt.Sprintf("%s%020d", prefix, number) }

func lastNumber(keys Keys, prefix string) (uint64, error) {
	names, err := listObjects(keys, prefix)
	for _, name := range slices.Backward(names) {
		if number, err := strconv.ParseUint(strings.TrimPrefix(name, prefix), 10, 64); err == nil {
			return number, nil
		}
	}
	return 0, err
}

func (j *Journal) String() string { return j.keys.String() }

// Empty reports whether nothing was ever kept.
func (j *Journal) Empty() bool { return j.file == 0 && j.change == 0 }

// Replay implements store.Journal.
func (j *Journal) Replay() (file []byte, changes [][]byte, err error) {
	if j.Empty() {
		return nil, nil, nil
	}
	file, j.fileSize, err = getObject(j.keys, numbered(filePrefix, j.file))
	if err != nil {
		return nil, nil, err
	} else if len(file) <= numberSize {
		return nil, nil, store.Damaged("its file is empty")
	}
	read, err := readChunks(j.keys, changePrefix)
	if err != nil {
		return nil, nil, err
	}
	held := binary.BigEndian.Uint64(file)
	j.change = max(j.change, held)
	j.changesSize = 0
	for number := held + 1; number <= j.change; number++ {
		change, size, err := read.object(numbered(changePrefix, number))
		if err != nil {
			return nil, nil, err
		}
		changes = append(changes, change)
		j.changesSize += size
	}
	j.changes = len(changes)
	return file[numberSize:], changes, nil
}

// Append implements store.Journal.
func (j *Journal) Append(change []byte) error {
	size, err := putObject(j.keys, numbered(changePrefix, j.change+1), change)
	if err == nil {
		j.change++
		j.changes++
		j.changesSize += size
	}
	return err
}

// Long implements store.Journal.
func (j *Journal) Long() bool {
	return j.changes >= mostChanges || j.changesSize > max(j.fileSize, leastRoom)
}

// Restart implements store.Journal.
func (j *Journal) Restart(file []byte) (err error) {
	j.changes, j.changesSize = 0, 0 // after a failure too, or each change would try again
	name := numbered(filePrefix, j.file+1)
	size, err := putObject(j.keys, name, append(binary.BigEndian.AppendUint64(nil, j.change), file...))
	if err != nil {
		return err
	}
	j.file++
	j.fileSize = size
	err = errors.Join(j.keys.Delete(filePrefix, name), j.keys.Delete(changePrefix, numbered(changePrefix, j.change+1)), j.keys.Trim())
	if err != nil {
		slog.Warn("cannot free the room of the store's earlier copy", "error", err) // the next Restart does
	}
	return nil
}

// Abandon implements store.Journal.
func (j *Journal) Abandon(cause error) { j.keys.End(cause) }
