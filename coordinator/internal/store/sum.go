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

// sumKey, in metaBucket, has the XOR of every other entry's entrySum. bbolt checks only its own first two pages.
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

// change is a transaction that keeps the sum true.
type change struct {
	tx  *bolt.Tx
	sum uint64
	err error
}

// update makes the changes in one transaction, which is on disk when it returns.
func (s *Store) update(edit func(*change)) error {
	if err := s.Check(); err != nil {
		return err
	}
	return s.commit(edit)
}

func (s *Store) commit(edit func(*change)) error {
	err := s.db.Update(func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucketIfNotExists(metaBucket)
		if err != nil {
			return err
		}
		c := change{tx: tx, sum: storedSum(meta)}
		put(&c, metaBucket, formatKey, new(format))
		edit(&c)
		return errors.Join(c.err, meta.Put(sumKey, binary.BigEndian.AppendUint64(nil, c.sum)))
	})
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", s.db.Path(), err)
	}
	return nil
}

// set deletes the key if the value is nil.
func (c *change) set(name, key, value []byte) {
	bucket, err := c.tx.CreateBucketIfNotExists(name)
	if err == nil {
		c.sum ^= entrySum(name, key, bucket.Get(key)) ^ entrySum(name, key, value)
		if value == nil {
			err = bucket.Delete(key)
		} else {
			err = bucket.Put(key, value)
		}
	}
	c.err = errors.Join(c.err, err)
}

// put does nothing with a nil value.
func put[T any](c *change, bucket, key []byte, value *T) {
	if value == nil {
		return
	}
	data, err := json.Marshal(value)
	c.err = errors.Join(c.err, err)
	c.set(bucket, key, data)
}
