package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/version"
	"github.com/muster/muster/internal/wire"
)

const (
	indexName    = "releases.json"
	filesName    = "agents"
	indexVersion = 1
)

var validDigest = text.NewPattern(`^[0-9a-f]{64}$`)

type index struct {
	Version int     `json:"version"`
	Current Release `json:"current"`
	// Releases are in the order in which they were added.
	Releases []Release `json:"releases"`
}

// Offer is the releases in one state directory.
type Offer struct {
	stateDir string
	// mirror is nil unless there may be standbys.
	mirror Mirror

	installed Release
	// native is the installed agent for this host, and nativeInfo how it was at Open.
	native     string
	nativeInfo fs.FileInfo

	mu    sync.Mutex
	index index
	pins  int // how many calls of Pin have yet to be undone
}

// Stored reads what is on offer, and changes nothing. It has no installed release.
func Stored(stateDir string) (*Offer, error) {
	o := &Offer{stateDir: stateDir, index: index{Version: indexVersion}}
	path := filepath.Join(stateDir, indexName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return o, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of agent releases: %w", err)
	}
	err = json.Unmarshal(data, &o.index)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w: remove it, and new nodes get the installed agent", path, err)
	}
	if o.index.Version > indexVersion {
		return nil, fmt.Errorf("%s has version %d, and this muster knows %d: run a newer muster", path, o.index.Version, indexVersion)
	}
	return o, nil
}

// Open adds the release at source, which is the installed one. That becomes current only if none is.
func Open(ctx context.Context, stateDir, source string) (*Offer, error) {
	return OpenMirrored(ctx, stateDir, source, nil)
}

// OpenMirrored is Open for an offer that a mirror keeps, unless that is nil. The state directory then has only a copy.
func OpenMirrored(ctx context.Context, stateDir, source string, mirror Mirror) (*Offer, error) {
	o, err := Stored(stateDir)
	if err == nil && mirror != nil {
		o.mirror, o.index = mirror, index{Version: indexVersion}
		err = o.pull()
	}
	if err != nil {
		return nil, err
	}
	o.installed, o.native, err = o.add(ctx, source)
	if err != nil {
		return nil, err
	}
	o.nativeInfo, _ = os.Stat(o.native) // nil sends Executable to the copy
	if len(o.index.Current.Files) == 0 {
		err = o.Choose(o.installed)
	}
	return o, err
}

// Installed is the release that this muster came with.
func (o *Offer) Installed() Release { return o.installed }

// Current is the release that new nodes get. Only Choose changes it: installing a newer muster does not.
func (o *Offer) Current() Release {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.index.Current
}

// All returns every release on offer, in the order in which they were added.
func (o *Offer) All() []Release {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.index.Releases)
}

// add puts the release at source, an absolute path, on offer. It mends any of its files that is missing or damaged.
func (o *Offer) add(ctx context.Context, source string) (Release, string, error) {
	r, native, err := read(ctx, source, o.keep)
	if err != nil {
		return r, "", fmt.Errorf("cannot use the agent to hand out: %w", err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	next := o.index
	at := slices.IndexFunc(next.Releases, r.Same)
	// An earlier muster's agent keeps its level. This one's gets it back, should an earlier muster have rewritten the index.
	if at >= 0 && (r.Version != version.Version || next.Releases[at].Level == wire.Level) {
		return next.Releases[at], native, nil
	}
	r.Level = wire.Level
	next.Releases = append(slices.DeleteFunc(slices.Clone(next.Releases), r.Same), r)
	if next.Current.Same(r) {
		next.Current = r
	}
	return r, native, o.save(next)
}

// Find returns the release on offer that has this id or version.
func (o *Offer) Find(name string) (Release, error) {
	var found Release
	var all, matching []string
	for _, r := range o.All() {
		id := r.Agent().ID()
		all = append(all, fmt.Sprintf("%s (%s)", r.Version, id))
		if id == name || r.Version == name {
			found, matching = r, append(matching, id)
		}
	}
	matching = slices.Compact(slices.Sorted(slices.Values(matching)))
	switch len(matching) {
	case 0:
		return Release{}, fmt.Errorf("no agent %q is on offer, only %s: for another, start the daemon with --agent", name, strings.Join(all, ", "))
	case 1:
		return found, nil
	}
	return Release{}, fmt.Errorf("several agents have the version %s: name one of %s", name, strings.Join(matching, ", "))
}

// Choose makes a release on offer the current one. It changes no node.
func (o *Offer) Choose(r Release) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	next := o.index
	if !slices.ContainsFunc(next.Releases, r.Same) {
		return fmt.Errorf("the agent %s is not on offer", r.Version)
	} else if next.Current.Same(r) {
		return nil
	}
	next.Current = r
	return o.save(next)
}

func (o *Offer) save(next index) error {
	data, err := json.Marshal(next)
	if err == nil && o.mirror != nil {
		err = o.push(next, data)
	}
	if err == nil {
		err = o.write(filepath.Join(o.stateDir, indexName), data, 0o600)
	}
	if err == nil {
		o.index = next
	}
	return err
}

func (o *Offer) write(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, mode, renameio.WithTempDir(o.stateDir))
}

func (o *Offer) path(digest string) string { return filepath.Join(o.stateDir, filesName, digest) }

func (o *Offer) keep(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	digest := digestOf(data)
	if o.check(digest) == nil {
		return digest, nil
	}
	return digest, o.write(o.path(digest), data, 0o700)
}

// Check reads every file of a release, and names those that are missing or damaged.
func (o *Offer) Check(r Release) (err error) {
	for _, digest := range r.digests() {
		err = errors.Join(err, o.check(digest))
	}
	return err
}

func (o *Offer) check(digest string) error {
	_, err := o.read(digest)
	return err
}

func (o *Offer) read(digest string) ([]byte, error) {
	data, err := os.ReadFile(o.path(digest))
	if err == nil && digestOf(data) != digest {
		return nil, fmt.Errorf("%s is damaged: its name is not its SHA-256", o.path(digest))
	}
	return data, err
}

// Executable returns the current agent for process nodes. The installed file is preferred while it is that agent,
// because the state may be on a file system that runs nothing, as /tmp often is.
func (o *Offer) Executable() string {
	digest := o.Current().Files[runtime.GOARCH].Binary
	now, err := os.Stat(o.native)
	if err == nil && digest == o.installed.Files[runtime.GOARCH].Binary && os.SameFile(now, o.nativeInfo) && now.ModTime().Equal(o.nativeInfo.ModTime()) {
		return o.native
	}
	return o.path(digest)
}

// Serve answers with the file that has this digest.
func (o *Offer) Serve(w http.ResponseWriter, r *http.Request, digest string) {
	if !validDigest.MatchString(digest) {
		http.NotFound(w, r)
		return
	}
	http.ServeFile(w, r, o.path(digest))
}
