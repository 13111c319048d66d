// Package shared lays a coordinator's state out in keys that several daemons share, and of which only the leader may change any.
// Package etcd has the keys and the election.
//
// Below a cluster's prefix, file/N has a copy of the store, change/N each change since, and agents/NAME the agent releases.
package shared

import (
	"errors"
	"fmt"
)

// ErrDeposed is wrapped in the error of whatever a daemon tries after its term as the leader.
var ErrDeposed = errors.New("this daemon no longer leads the cluster")

// MaxValue keeps each request well below the 1.5 MiB that etcd takes by default.
const MaxValue = 512 << 10

// Keys are one cluster's, for one term of a leader. Once that has ended, every call fails with ErrDeposed.
type Keys interface {
	// String says where they are.
	fmt.Stringer
	// List returns the keys that have a prefix, in order, and Scan visits them with their values.
	List(prefix string) ([]string, error)
	Scan(prefix string, visit func(key string, value []byte)) error
	// Put sets a key. After an error, either the key is as it was or the term has ended.
	Put(key string, value []byte) error
	// Delete removes the keys from one up to, but not with, another.
	Delete(from, to string) error
	// Trim frees the room that deleted keys still take.
	Trim() error
	// End ends the term.
	End(cause error)
}
