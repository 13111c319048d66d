// Package vault is where scheduled backups are kept: a directory, or a container in Swift.
package vault

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
)

// Vault holds files by name. It may hold others' too.
type Vault interface {
	// String says where it is.
	fmt.Stringer
	// Names is empty for a vault that has yet to be made. Put makes it, and keeps a file whole or not at all.
	Names(context.Context) ([]string, error)
	Put(ctx context.Context, name string, contents []byte) error
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	Delete(ctx context.Context, name string) error
}

var scheme = text.NewPattern(`^[A-Za-z][A-Za-z0-9+]*:`)

// HasScheme reports whether a place is meant as a URL, even a mistyped one. Backups must not go to a directory in its place.
func HasScheme(place string) bool { return scheme.MatchString(place) }

// At returns the vault at a path, or at swift://CONTAINER/FOLDER. cloud is an entry of clouds.yaml, or empty for the environment's.
func At(place, cloud string) (Vault, error) {
	if rest, found := strings.CutPrefix(place, SwiftScheme); found {
		return newSwift(rest, cloud)
	} else if HasScheme(place) {
		return nil, fmt.Errorf("cannot keep backups at %q: give a directory, or %sCONTAINER", place, SwiftScheme)
	}
	return newDirectory(place)
}

// Entry is a backup, as its name describes it.
type Entry struct {
	Cluster, ClusterID string
	Taken              time.Time
	// Mark tells a backup of one state from that of another.
	Mark string
}

const timeLayout = "20060102T150405.000Z"

var entryName = text.NewPattern(`^([\w.-]+)-([0-9a-f]{16})-(\d{8}T\d{6}\.\d{3}Z)-([0-9a-f]{8})\.tgz\.age$`)

// Name returns that of its file.
func (e Entry) Name() string {
	return fmt.Sprintf("%s-%s-%s-%s.tgz.age", e.Cluster, e.ClusterID, e.Taken.UTC().Format(timeLayout), e.Mark)
}

// Parse reports false for a name that is not a scheduled backup's.
func Parse(name string) (Entry, bool) {
	parts := entryName.Regexp().FindStringSubmatch(name)
	if parts == nil {
		return Entry{}, false
	}
	taken, err := time.Parse(timeLayout, parts[3])
	return Entry{Cluster: parts[1], ClusterID: parts[2], Taken: taken, Mark: parts[4]}, err == nil
}

// List returns the backups of every cluster, the newest first.
func List(ctx context.Context, v Vault) (entries []Entry, err error) {
	names, err := v.Names(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", v, err)
	}
	for _, name := range names {
		if entry, isBackup := Parse(name); isBackup {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(b.Taken.Compare(a.Taken), cmp.Compare(a.Name(), b.Name())) })
	return entries, nil
}

// Newest returns the last backup in a vault that has only one cluster's.
func Newest(ctx context.Context, v Vault) (Entry, error) {
	entries, err := List(ctx, v)
	if err != nil {
		return Entry{}, err
	}
	var newest []string
	seen := map[string]bool{}
	for _, entry := range entries {
		if !seen[entry.ClusterID] {
			seen[entry.ClusterID] = true
			newest = append(newest, fmt.Sprint(v, "/", entry.Name()))
		}
	}
	switch len(newest) {
	case 0:
		return Entry{}, fmt.Errorf("%s has no scheduled backup: give what muster serve has as --backup-to, or one file", v)
	case 1:
		return entries[0], nil
	}
	return Entry{}, fmt.Errorf("%s has backups of several clusters; name the newest of the one that you mean:\n  %s", v, strings.Join(newest, "\n  "))
}

// Retention says which of a cluster's backups stay.
type Retention struct {
	// Last are the newest. The last of each of so many Days stays too, so that a busy day cannot push out all that is older.
	Last, Days int
}

// Expired takes the backups of one cluster, the newest first. Only a day that has a backup counts.
func (r Retention) Expired(entries []Entry) (expired []Entry) {
	days := map[string]bool{}
	for i, entry := range entries {
		day := entry.Taken.UTC().Format(time.DateOnly)
		endsDay := !days[day]
		days[day] = true
		if i >= r.Last && (!endsDay || len(days) > r.Days) {
			expired = append(expired, entry)
		}
	}
	return expired
}
