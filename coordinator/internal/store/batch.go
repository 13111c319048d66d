package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"

	bolt "go.etcd.io/bbolt"
)

// batch is what one transaction is to write.
type batch struct {
	entries []entry
	// files are all that the store is to hold afterwards. Nil leaves them as they are.
	files files
	err   error
}

// entry deletes its key if the value is nil.
type entry struct{ bucket, key, value []byte }

func (b *batch) set(bucket, key, value []byte) {
	b.entries = append(b.entries, entry{bucket, key, value})
}

// put does nothing with a nil value.
func put[T any](b *batch, bucket, key []byte, value *T) {
	if value == nil {
		return
	}
	data, err := json.Marshal(value)
	b.err = errors.Join(b.err, err)
	b.set(bucket, key, data)
}

// commit writes a batch in one transaction, which is on disk when it returns.
func (s *Store) commit(b batch) error {
	if err := s.Check(); err != nil {
		return err
	}
	var err error
	if s.journal != nil {
		err = s.commitToJournal(b)
	} else {
		err = s.db.Update(b.write)
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", s.path, err)
	}
	return nil
}

// write keeps the sum true.
func (b batch) write(tx *bolt.Tx) error {
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err := errors.Join(b.err, err); err != nil {
		return err
	}
	sum := storedSum(meta)
	for _, e := range b.entries {
		bucket, err := tx.CreateBucketIfNotExists(e.bucket)
		if err != nil {
			return err
		}
		sum ^= entrySum(e.bucket, e.key, bucket.Get(e.key)) ^ entrySum(e.bucket, e.key, e.value)
		if e.value == nil {
			err = bucket.Delete(e.key)
		} else {
			err = bucket.Put(e.key, e.value)
		}
		if err != nil {
			return err
		}
	}
	if events := tx.Bucket(eventsBucket); events != nil {
		events.FillPercent = 1 // keys only rise
	}
	return errors.Join(b.files.write(tx), meta.Put(sumKey, binary.BigEndian.AppendUint64(nil, sum)))
}

// sumKey, in metaBucket, has the XOR of every other entry's entrySum. bbolt checks only its own first two pages.
// Files are no entries: their digests check them.
var sumKey = []byte("sum")

var sumTable = crc64.MakeTable(crc64.ECMA)

func entrySum(bucket, key, value []byte) uint64 {
	if value == nil {
		return 0
	}
	return crc64.Update(crc64.Checksum(fmt.Appendf(nil, "%s\x00%s\x00", bucket, key), sumTable), sumTable, value)
}

func storedSum(meta *bolt.Bucket) (sum uint64) {
	_, _ = binary.Decode(meta.Get(sumKey), binary.BigEndian, &sum) // a new store has none
	return sum
}

// intact reports whether no entry was altered, lost or added behind the store's back.
func intact(tx *bolt.Tx) bool {
	sum := storedSum(tx.Bucket(metaBucket))
	err := tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
		return bucket.ForEach(func(key, value []byte) error {
			if !bytes.Equal(name, metaBucket) || !bytes.Equal(key, sumKey) {
				sum ^= entrySum(name, key, value)
			}
			return nil
		})
	})
	return err == nil && sum == 0
}
