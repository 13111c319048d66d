package release

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/wire"
)

// Agent returns what a node needs to know of the release.
func (r Release) Agent() *wire.Agent {
	a := &wire.Agent{Version: r.Version, Binaries: map[string]string{}}
	for arch, files := range r.Files {
		a.Binaries[arch] = files.Binary
	}
	return a
}

// Find returns the release on offer that has this id or version.
func (o *Offer) Find(name string) (Release, error) {
	var found Release
	var all, matching []string
	for _, r := range o.All() {
		id := r.Agent().ID()
		if all = append(all, fmt.Sprintf("%s (%s)", r.Version, id)); id == name || r.Version == name {
			found, matching = r, append(matching, id)
		}
	}
	switch matching = slices.Compact(slices.Sorted(slices.Values(matching))); len(matching) {
	case 0:
		return Release{}, fmt.Errorf("no agent %q is on offer, only %s: for another, start the daemon with --agent", name, strings.Join(all, ", "))
	case 1:
		return found, nil
	}
	return Release{}, fmt.Errorf("several agents have the version %s: name one of %s", name, strings.Join(matching, ", "))
}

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
