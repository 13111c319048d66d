package release

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/muster/muster/internal/wire"
)

// Pin keeps Prune from removing anything until unpin is called. It waits for a Prune that has begun.
func (o *Offer) Pin() (unpin func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pins++
	return sync.OnceFunc(func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.pins--
	})
}

// Prune takes the releases that nothing needs off offer, deletes their files and returns them. The installed and the current one stay.
func (o *Offer) Prune(needed func(*wire.Agent) bool) (pruned []Release, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.pins > 0 {
		return nil, nil
	}
	next, kept := o.index, map[string]bool{}
	next.Releases = nil
	for _, r := range o.index.Releases {
		if !r.Same(o.installed) && !r.Same(next.Current) && !needed(r.Agent()) {
			pruned = append(pruned, r)
			continue
		}
		next.Releases = append(next.Releases, r)
		for _, digest := range r.digests() {
			kept[digest] = true
		}
	}
	if len(pruned) == 0 {
		return nil, nil
	} else if err := o.save(next); err != nil {
		return nil, err
	}
	// Going by the directory also finds what a kill left behind.
	entries, err := os.ReadDir(filepath.Join(o.stateDir, filesName))
	for _, entry := range entries {
		if validDigest.MatchString(entry.Name()) && !kept[entry.Name()] {
			err = errors.Join(err, os.Remove(o.path(entry.Name())))
		}
	}
	return pruned, err
}

// Paths lists what a backup takes of a state directory. The index comes first, so that it names no file that is left out.
// Earlier releases are included: a server's user-data may name any.
func Paths(stateDir string) ([]string, error) {
	paths := []string{indexName}
	entries, err := os.ReadDir(filepath.Join(stateDir, filesName))
	for _, entry := range entries {
		if validDigest.MatchString(entry.Name()) {
			paths = append(paths, path.Join(filesName, entry.Name()))
		}
	}
	return paths, err
}

// Owns reports whether Paths could list a name.
func Owns(name string) bool {
	dir, digest := path.Split(name)
	return name == indexName || (dir == filesName+"/" && validDigest.MatchString(digest))
}

// Kept reports whether a daemon has kept its releases in a state directory.
func Kept(stateDir string) bool {
	_, err := os.Stat(filepath.Join(stateDir, indexName))
	return err == nil
}
