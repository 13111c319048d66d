// Package store keeps the coordinator's state in one bbolt file.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
)

// format is the version of the buckets and of the JSON in them.
const format = 1

var (
	// metaBucket has the format, and one value for each of secrets, desired, work, balancer and restore.
	metaBucket = []byte("meta")
	// nodesBucket has a roster.Record for each name.
	nodesBucket = []byte("nodes")
	// resourcesBucket has an id for each "kind/name".
	resourcesBucket = []byte("resources")

	formatKey, secretsKey, desiredKey, workKey = []byte("format"), []byte("secrets"), []byte("desired"), []byte("work")
	balancerKey                                = []byte("balancer")
)

// ErrInUse means that another process has the store open.
var ErrInUse = errors.New("the store is in use")

// Work is the standing of the last approved plan.
type Work struct {
	// Pending is set while the cloud has work to do. A daemon that starts with it set carries on.
	Pending bool `json:"pending,omitempty"`
	// Doomed has the ids of the servers and volumes that the operator agreed to lose.
	Doomed []string `json:"doomed,omitempty"`
	Error  string   `json:"error,omitempty"`
	// Orders are the changes to servers that wait for a turn, by node. Paused keeps further batches from starting.
	Orders map[string]rollout.Order `json:"orders,omitempty"`
	Paused bool                     `json:"paused,omitempty"`
}

// Contents is all that is stored, or, given to Write, the parts that have changed.
type Contents struct {
	Secrets *pki.Secrets
	Desired *desired.State
	Work    *Work
	Restore *Restore
	// Balancer is the API load balancer's address, which is not valid when there is none.
	Balancer *netip.Addr
	Nodes    []roster.Record
	// Resources has the ids of what muster has made. Writing an empty id forgets the key.
	Resources map[plan.Key]string
}

// Store is an open store. Only one process holds it at a time.
type Store struct{ db *bolt.DB }

// Open reads the store at path whole, or makes an empty one. It leaves a file that it cannot read as it is.
func Open(path string) (_ *Store, _ Contents, err error) {
	// bbolt maps the file, and panics or faults on pages that are damaged or missing.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot read %s: it is damaged (%v): restore a copy", path, cause)
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, Contents{}, ErrInUse
	}
	contents := Contents{Resources: map[plan.Key]string{}}
	if err == nil {
		if err = db.View(contents.read); err != nil {
			db.Close()
		}
	}
	if err != nil {
		return nil, Contents{}, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return &Store{db}, contents, nil
}

// Close releases the store.
func (s *Store) Close() error { return s.db.Close() }

func (c *Contents) read(tx *bolt.Tx) error {
	if first, _ := tx.Cursor().First(); first == nil {
		return nil
	}
	meta, nodes, resources := tx.Bucket(metaBucket), tx.Bucket(nodesBucket), tx.Bucket(resourcesBucket)
	if meta == nil || meta.Get(formatKey) == nil {
		return errors.New("it is not a muster store")
	}
	if found := string(meta.Get(formatKey)); found != strconv.Itoa(format) {
		return fmt.Errorf("it has format %s and this muster reads format %d: run the newer muster that wrote it", found, format)
	}
	if nodes == nil || resources == nil || meta.Get(secretsKey) == nil {
		return errors.New("it is damaged: restore a copy")
	}
	return errors.Join(
		get(meta, secretsKey, &c.Secrets), get(meta, desiredKey, &c.Desired), get(meta, workKey, &c.Work), get(meta, balancerKey, &c.Balancer),
		get(meta, restoreKey, &c.Restore),
		nodes.ForEach(func(_, value []byte) error {
			c.Nodes = append(c.Nodes, roster.Record{})
			return json.Unmarshal(value, &c.Nodes[len(c.Nodes)-1])
		}),
		resources.ForEach(func(key, id []byte) error {
			kind, name, _ := strings.Cut(string(key), "/")
			c.Resources[plan.Key{Kind: kind, Name: name}] = string(id)
			return nil
		}))
}

// Write stores the changed parts in one transaction, which is on disk when it returns.
func (s *Store) Write(changed Contents) error {
	if err := s.db.Update(changed.write); err != nil {
		return fmt.Errorf("cannot write to %s: %w", s.db.Path(), err)
	}
	return nil
}

func (c Contents) write(tx *bolt.Tx) error {
	meta, metaErr := tx.CreateBucketIfNotExists(metaBucket)
	nodes, nodesErr := tx.CreateBucketIfNotExists(nodesBucket)
	resources, resourcesErr := tx.CreateBucketIfNotExists(resourcesBucket)
	if err := errors.Join(metaErr, nodesErr, resourcesErr); err != nil {
		return err
	}
	failures := []error{put(meta, formatKey, new(format)), put(meta, secretsKey, c.Secrets), put(meta, desiredKey, c.Desired),
		put(meta, workKey, c.Work), put(meta, balancerKey, c.Balancer), put(meta, restoreKey, c.Restore)}
	for _, record := range c.Nodes {
		failures = append(failures, put(nodes, []byte(record.Name), &record))
	}
	for key, id := range c.Resources {
		if name := []byte(key.Kind + "/" + key.Name); id == "" {
			failures = append(failures, resources.Delete(name))
		} else {
			failures = append(failures, resources.Put(name, []byte(id)))
		}
	}
	return errors.Join(failures...)
}

func get[T any](bucket *bolt.Bucket, key []byte, into **T) error {
	if data := bucket.Get(key); data != nil {
		return json.Unmarshal(data, into)
	}
	return nil
}

// put does nothing with a nil value.
func put[T any](bucket *bolt.Bucket, key []byte, value *T) error {
	if value == nil {
		return nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, data)
}
