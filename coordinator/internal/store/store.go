// Package store keeps the coordinator's state in one bbolt file, which is on a disk or in a Journal.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/setup"
	"github.com/muster/muster/internal/cluster"
)

// format is the version of the buckets and of the JSON in them.
const format = "2"

var (
	// metaBucket has the format, the sum, and one value for each of secrets, desired, work, shared, setups, access and restore.
	metaBucket = []byte("meta")
	// nodesBucket has a roster.Record for each name.
	nodesBucket = []byte("nodes")
	// resourcesBucket has an id for each "kind/name".
	resourcesBucket = []byte("resources")

	formatKey, secretsKey, desiredKey, workKey = []byte("format"), []byte("secrets"), []byte("desired"), []byte("work")
	sharedKey, setupsKey                       = []byte("shared"), []byte("setups")
)

// ErrInUse means that another process has the store open.
var ErrInUse = errors.New("the store is in use")

// ErrDamaged is wrapped in what Damaged returns.
var ErrDamaged = errors.New("it is damaged")

// Work says how far the last approved plan has got.
type Work struct {
	// Pending is set while the cloud has work to do. A daemon that starts with it set carries on.
	Pending bool `json:"pending,omitempty"`
	// Deletions has the ids of what the operator agreed to lose.
	Deletions []string `json:"doomed,omitempty"`
	Error     string   `json:"error,omitempty"`
	// Orders are the changes to servers that wait for a turn, by node. Paused keeps further batches from starting.
	Orders map[string]rollout.Order `json:"orders,omitempty"`
	Paused bool                     `json:"paused,omitempty"`
	// Replacing means that the plan was that of "muster replace".
	Replacing bool `json:"replacing,omitempty"`
	// SkipDrain is the plan's waiver for the turns that have no order.
	SkipDrain bool `json:"skipDrain,omitempty"`
}

// Contents is all that is stored, or, given to Write, the parts that have changed.
type Contents struct {
	Secrets *pki.Secrets
	Desired *desired.State
	Work    *Work
	Restore *Restore
	// Shared has the addresses of the load balancers and virtual IPs.
	Shared *cluster.SharedIPs
	// Setups is by role.
	Setups *map[string]setup.Record
	Access *[]Credential
	Nodes  []roster.Record
	// Resources has the ids of what muster has made. Writing an empty id forgets the key.
	Resources map[plan.Key]string
}

// Store is an open store. Only one process holds it at a time.
type Store struct {
	db   *bolt.DB
	path string
	// file is what path led to when the store was opened.
	file fs.FileInfo
	// journal is nil for a file on a disk. journalling keeps its calls in the order of the file's transactions.
	journal     Journal
	journalling sync.Mutex

	// mu guards the rest, and is held over each Write.
	mu sync.Mutex
	// files are those of the stored desired.State.
	files files
	// migration is what the next Write has to write first, while the file has an earlier format.
	migration batch
}

// Open reads the store at path whole, or makes an empty one. It writes nothing to a file that exists.
func Open(path string) (*Store, Contents, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, Contents{}, fmt.Errorf("cannot make %s: %w", path, err)
		}
	} else if err == nil && info.Size() == 0 {
		return nil, Contents{}, fmt.Errorf("cannot read %s: %w", path, Damaged("it is empty")) // bbolt would start afresh
	}
	s, contents, err := open(path)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, Contents{}, ErrInUse
	} else if err != nil {
		return nil, Contents{}, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return s, contents, nil
}

// Damaged returns the error of a store that only a backup can mend.
func Damaged(how any) error {
	return fmt.Errorf("%w (%v): run muster restore BACKUP --replace-store", ErrDamaged, how)
}

// create puts a whole store at path or none, so that a kill leaves nothing that looks damaged.
func create(path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+FileName+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	draft.Close()
	db, err := bolt.Open(draft.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(emptyStore().write), db.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

func emptyStore() (b batch) {
	b.add(Contents{}, nil)
	return b
}

// SyncDir puts a directory's entries on disk.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func open(path string) (_ *Store, _ Contents, err error) {
	// bbolt maps the file, and panics or faults on pages that are damaged or missing.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	var db *bolt.DB
	defer func() {
		if cause := recover(); cause != nil {
			err = Damaged(cause)
		}
		if err != nil && db != nil {
			db.Close()
		}
	}()
	db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrInvalid) || errors.Is(err, bolterrors.ErrChecksum) {
		return nil, Contents{}, Damaged(err)
	} else if err != nil {
		return nil, Contents{}, err
	}
	file, err := os.Stat(path)
	if err != nil {
		return nil, Contents{}, err
	}
	s := &Store{db: db, path: path, file: file}
	contents, err := s.readAll()
	return s, contents, err
}

func (s *Store) readAll() (Contents, error) {
	contents := Contents{Resources: map[plan.Key]string{}}
	err := s.db.View(func(tx *bolt.Tx) error { return s.read(tx, &contents) })
	return contents, err
}

// Close releases the store.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) read(tx *bolt.Tx, c *Contents) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil || meta.Get(formatKey) == nil {
		return Damaged("it has no format")
	}
	found := string(meta.Get(formatKey))
	if found != format && found != "1" {
		return fmt.Errorf("it has format %q and this muster reads format %s: run the newer muster that wrote it", found, format)
	}
	if !intact(tx) {
		return Damaged("its contents do not match its checksum")
	}
	err := errors.Join(
		get(meta, secretsKey, &c.Secrets), get(meta, desiredKey, &c.Desired), get(meta, workKey, &c.Work), get(meta, sharedKey, &c.Shared),
		get(meta, restoreKey, &c.Restore), get(meta, setupsKey, &c.Setups), get(meta, accessKey, &c.Access),
		each(tx, nodesBucket, func(_, value []byte) error {
			c.Nodes = append(c.Nodes, roster.Record{})
			return json.Unmarshal(value, &c.Nodes[len(c.Nodes)-1])
		}),
		each(tx, resourcesBucket, func(key, id []byte) error {
			kind, name, _ := strings.Cut(string(key), "/")
			c.Resources[plan.Key{Kind: kind, Name: name}] = string(id)
			return nil
		}))
	switch {
	case err != nil:
	case found == "1":
		s.migration, err = c.fromFormat1(tx)
		s.files = s.migration.files
	case c.Desired != nil:
		*c.Desired, s.files, err = joinFiles(tx, *c.Desired)
	}
	return err
}

// Write stores the changed parts in one transaction, which is on disk when it returns.
// It neither hashes nor writes a file that the store holds already. A file's bytes must never change afterwards.
func (s *Store) Write(changed Contents) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := batch{entries: slices.Clone(s.migration.entries), files: s.migration.files}
	b.add(changed, s.files)
	if err := s.commit(b); err != nil {
		return err
	}
	s.migration = batch{}
	if b.files != nil {
		s.files = b.files
	}
	return nil
}

// add encodes contents in the present format. known spares it the hashing of those files.
func (b *batch) add(c Contents, known files) {
	b.set(metaBucket, formatKey, []byte(format))
	if c.Desired != nil {
		var state desired.State
		state, b.files = splitFiles(*c.Desired, known)
		put(b, metaBucket, desiredKey, &state)
	}
	put(b, metaBucket, secretsKey, c.Secrets)
	put(b, metaBucket, workKey, c.Work)
	put(b, metaBucket, sharedKey, c.Shared)
	put(b, metaBucket, restoreKey, c.Restore)
	put(b, metaBucket, setupsKey, c.Setups)
	put(b, metaBucket, accessKey, c.Access)
	for _, record := range c.Nodes {
		put(b, nodesBucket, []byte(record.Name), &record)
	}
	for key, id := range c.Resources {
		var value []byte
		if id != "" {
			value = []byte(id)
		}
		b.set(resourcesBucket, []byte(key.Kind+"/"+key.Name), value)
	}
}

func get[T any](bucket *bolt.Bucket, key []byte, into **T) error {
	if data := bucket.Get(key); data != nil {
		return json.Unmarshal(data, into)
	}
	return nil
}

// each visits the entries of a bucket, which exists from its first write on.
func each(tx *bolt.Tx, name []byte, visit func(key, value []byte) error) error {
	if bucket := tx.Bucket(name); bucket != nil {
		return bucket.ForEach(visit)
	}
	return nil
}
