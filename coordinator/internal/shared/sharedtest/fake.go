// Package sharedtest has a stand-in for etcd, and the contract that holds it to the real one.
package sharedtest

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/coordinator/internal/shared"
)

// Etcd is one cluster's keys, in memory. Its zero value is empty, and safe for concurrent use.
type Etcd struct {
	// Unfenced is a defect to plant: it takes a write from any term.
	Unfenced bool

	mu     sync.Mutex
	values map[string][]byte
	leader *Term
}

// Elect begins a term, and ends the last one as if its lease had run out.
func (e *Etcd) Elect() *Term {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.leader = &Term{etcd: e}
	return e.leader
}

// Wipe deletes every key.
func (e *Etcd) Wipe() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.values = nil
}

// Term implements shared.Keys.
type Term struct{ etcd *Etcd }

func (t *Term) String() string { return "etcd://fake/default" }

// Check fails once the term has ended.
func (t *Term) Check() error {
	t.etcd.mu.Lock()
	defer t.etcd.mu.Unlock()
	if t.etcd.leader != t {
		return shared.ErrDeposed
	}
	return nil
}

func (t *Term) fenced(do func(e *Etcd)) error {
	e := t.etcd
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.leader != t && !e.Unfenced {
		return shared.ErrDeposed
	}
	if e.values == nil {
		e.values = map[string][]byte{}
	}
	do(e)
	return nil
}

// List implements shared.Keys.
func (t *Term) List(prefix string) (keys []string, err error) {
	err = t.Scan(prefix, func(key string, _ []byte) { keys = append(keys, key) })
	return keys, err
}

// Scan implements shared.Keys.
func (t *Term) Scan(prefix string, visit func(key string, value []byte)) error {
	return t.fenced(func(e *Etcd) {
		for _, key := range slices.Sorted(maps.Keys(e.values)) {
			if strings.HasPrefix(key, prefix) {
				visit(key, e.values[key])
			}
		}
	})
}

// Put implements shared.Keys.
func (t *Term) Put(key string, value []byte) error {
	if len(value) > shared.MaxValue {
		return fmt.Errorf("%s has %d bytes, which is more than a value may", key, len(value))
	}
	return t.fenced(func(e *Etcd) { e.values[key] = bytes.Clone(value) })
}

// Delete implements shared.Keys.
func (t *Term) Delete(from, to string) error {
	return t.fenced(func(e *Etcd) {
		maps.DeleteFunc(e.values, func(key string, _ []byte) bool { return from <= key && key < to })
	})
}

// Trim implements shared.Keys.
func (t *Term) Trim() error { return nil }

// End implements shared.Keys.
func (t *Term) End(error) {
	t.etcd.mu.Lock()
	defer t.etcd.mu.Unlock()
	if t.etcd.leader == t {
		t.etcd.leader = nil
	}
}
