package release

import (
	"errors"
	"os"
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
