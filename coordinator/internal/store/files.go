package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"maps"

	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/coordinator/internal/desired"
)

var (
	// filesBucket has a bucket for each file, named by its SHA-256, with the bytes under contentsKey.
	// As values side by side, files would share pages, and bbolt would write one again whenever its neighbour changed.
	filesBucket = []byte("files")
	contentsKey = []byte("contents")
)

// files has contents by their raw SHA-256.
type files map[string][]byte

func digestOf(contents []byte) string {
	sum := sha256.Sum256(contents)
	return string(sum[:])
}

// find returns the digest of contents that are among the files. It is far quicker than hashing them.
func (f files) find(contents []byte) (digest string, found bool) {
	for digest, held := range f {
		if bytes.Equal(held, contents) {
			return digest, true
		}
	}
	return "", false
}

// splitFiles returns a State as it is stored, with a digest for each file, and the files. It hashes only those that are not known.
func splitFiles(state desired.State, known files) (desired.State, files) {
	seen, used := files{}, files{}
	maps.Copy(seen, known)
	return state.MapFiles(func(contents []byte) []byte {
		digest, found := seen.find(contents)
		if !found {
			digest = digestOf(contents)
		}
		seen[digest], used[digest] = contents, contents
		return []byte(digest)
	}), used
}

// joinFiles undoes splitFiles, with one copy of each file.
func joinFiles(tx *bolt.Tx, state desired.State) (_ desired.State, used files, err error) {
	used = files{}
	state = state.MapFiles(func(name []byte) []byte {
		digest := string(name)
		if used[digest] == nil {
			used[digest] = readFile(tx, name)
			if digestOf(used[digest]) != digest {
				err = Damaged("a file does not match its checksum")
			}
		}
		return used[digest]
	})
	return state, used, err
}

// readFile returns nil for a file that is missing.
func readFile(tx *bolt.Tx, digest []byte) []byte {
	if all := tx.Bucket(filesBucket); all != nil && all.Bucket(digest) != nil {
		return bytes.Clone(all.Bucket(digest).Get(contentsKey))
	}
	return nil
}

// write adds the files that are new, and drops every other. It does nothing if f is nil.
func (f files) write(tx *bolt.Tx) error {
	if f == nil {
		return nil
	}
	all, err := tx.CreateBucketIfNotExists(filesBucket)
	if err != nil {
		return err
	}
	var unused [][]byte
	err = all.ForEachBucket(func(digest []byte) error {
		if f[string(digest)] == nil {
			unused = append(unused, digest)
		}
		return nil
	})
	for _, digest := range unused {
		err = errors.Join(err, all.DeleteBucket(digest))
	}
	for digest, contents := range f {
		if err != nil || all.Bucket([]byte(digest)) != nil {
			continue
		}
		var file *bolt.Bucket
		file, err = all.CreateBucket([]byte(digest))
		if err == nil {
			err = file.Put(contentsKey, contents)
		}
	}
	return err
}
