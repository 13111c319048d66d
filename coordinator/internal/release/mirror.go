package release

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// Mirror keeps the offer where a standby finds it: the index under its name, and each file under its digest.
type Mirror interface {
	Names() ([]string, error)
	Get(name string) ([]byte, error)
	// Put is given new contents only for the index, which is small.
	Put(name string, contents []byte) error
	Delete(name string) error
}

// pull takes up the offer that the last leader has left.
func (o *Offer) pull() error {
	names, err := o.mirror.Names()
	if err != nil || !slices.Contains(names, indexName) {
		return err
	}
	data, err := o.mirror.Get(indexName)
	if err != nil {
		return err
	}
	var mirrored index
	if err := json.Unmarshal(data, &mirrored); err != nil || mirrored.Version > indexVersion {
		return errors.New("the list of agents in the store is from a newer muster: run that one")
	}
	for _, digest := range mirrored.digests() {
		if o.check(digest) == nil {
			continue
		}
		file, err := o.mirror.Get(digest)
		if err == nil {
			err = o.write(o.path(digest), file, 0o700)
		}
		if err != nil {
			return fmt.Errorf("cannot take the agents from the store: %w", err)
		}
	}
	o.index = mirrored
	return o.write(filepath.Join(o.stateDir, indexName), data, 0o600)
}

// push writes the files before the index that names them, and deletes the others after it.
func (o *Offer) push(next index, encoded []byte) error {
	held, err := o.pushFiles(next)
	if err == nil {
		err = o.mirror.Put(indexName, encoded)
	}
	if err != nil {
		return err
	}
	for _, name := range held {
		if name != indexName && !slices.Contains(next.digests(), name) {
			_ = o.mirror.Delete(name) // the next push tries again
		}
	}
	return nil
}

// pushFiles returns what the mirror held before.
func (o *Offer) pushFiles(next index) (held []string, err error) {
	held, err = o.mirror.Names()
	for _, digest := range next.digests() {
		if err != nil || slices.Contains(held, digest) {
			continue
		}
		var file []byte
		file, err = o.read(digest)
		if err == nil {
			err = o.mirror.Put(digest, file)
		}
	}
	return held, err
}

// Publish puts the offer of a state directory in a mirror, in the place of what that has. It takes nothing away unless commit,
// which is called once the files are there, succeeds.
func Publish(stateDir string, mirror Mirror, commit func() error) error {
	o, err := Stored(stateDir)
	if err != nil {
		return err
	}
	o.mirror = mirror
	if _, err := o.pushFiles(o.index); err != nil {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	return o.save(o.index)
}

func (i index) digests() (all []string) {
	for _, r := range i.Releases {
		all = append(all, r.digests()...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}
