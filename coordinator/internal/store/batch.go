package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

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
	if err := s.db.Update(b.write); err != nil {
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
