package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc64"

	bolt "go.etcd.io/bbolt"
)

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
