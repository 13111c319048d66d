package store

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/pkg/client"
)

// eventsBucket has a client.Event for each sequence number, big-endian.
var eventsBucket = []byte("events")

func eventKey(sequence uint64) []byte { return binary.BigEndian.AppendUint64(nil, sequence) }

// Events implements events.Store.
func (s *Store) Events() (all []client.Event, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		return each(tx, eventsBucket, func(_, value []byte) error {
			all = append(all, client.Event{})
			return json.Unmarshal(value, &all[len(all)-1])
		})
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the events in %s: %w", s.path, err)
	}
	return all, nil
}

// WriteEvents implements events.Store. Events are the same in every format, so it migrates nothing.
func (s *Store) WriteEvents(added []client.Event, dropped []uint64) error {
	var b batch
	for _, sequence := range dropped {
		b.set(eventsBucket, eventKey(sequence), nil)
	}
	for _, e := range added {
		put(&b, eventsBucket, eventKey(e.Sequence), &e)
	}
	return s.commit(b)
}
