package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/coordinator/internal/events"
)

// eventsBucket has an events.Event for each sequence number, big-endian.
var eventsBucket = []byte("events")

func eventKey(sequence uint64) []byte { return binary.BigEndian.AppendUint64(nil, sequence) }

// Events implements events.Store.
func (s *Store) Events() (all []events.Event, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(eventsBucket)
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(_, value []byte) error {
			all = append(all, events.Event{})
			return json.Unmarshal(value, &all[len(all)-1])
		})
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the events in %s: %w", s.db.Path(), err)
	}
	return all, nil
}

// WriteEvents implements events.Store.
func (s *Store) WriteEvents(added []events.Event, dropped []uint64) error {
	err := s.db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(eventsBucket)
		if err != nil {
			return err
		}
		bucket.FillPercent = 1 // keys only rise
		var failures []error
		for _, sequence := range dropped {
			failures = append(failures, bucket.Delete(eventKey(sequence)))
		}
		for _, e := range added {
			failures = append(failures, put(bucket, eventKey(e.Sequence), &e))
		}
		return errors.Join(failures...)
	})
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", s.db.Path(), err)
	}
	return nil
}
