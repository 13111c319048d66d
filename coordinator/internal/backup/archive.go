// Package backup writes a state directory to one file, and puts it back.
//
// The file is a gzipped tar: manifest.json, the store, the agent releases, and last SHA256SUMS of all before it.
// That may be encrypted with age.
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/store"
)

const (
	format       = 1
	manifestName = "manifest.json"
	sumsName     = "SHA256SUMS"

	maxManifest = 64 << 10
	maxUnpacked = 8 << 30
	maxFiles    = 10_000
	// maxPadding allows for the zeros that tar programs put at the end.
	maxPadding = 1 << 20
)

var errForeign = errors.New("it is not a muster backup, or its start is damaged")

// Manifest describes a backup.
type Manifest struct {
	Format int `json:"format"`
	// Muster is the version that wrote it.
	Muster string    `json:"muster"`
	Taken  time.Time `json:"taken"`
	// ClusterID is absent from the first release's manifests.
	ClusterID string `json:"clusterID,omitempty"`
	// Cluster is empty before the first apply.
	Cluster  string `json:"cluster,omitempty"`
	Revision int    `json:"revision"`
}

func (m Manifest) String() string {
	what := "a state with no cluster"
	if m.Cluster != "" {
		what = fmt.Sprintf("cluster %s at revision %d", m.Cluster, m.Revision)
	}
	return what + ", as of " + m.Taken.UTC().Format(time.DateTime+" MST")
}

func sumLine(sum []byte, name string) string { return fmt.Sprintf("%x  %s\n", sum, name) }

// Write archives a snapshot of the store, with the agent releases in stateDir.
func Write(w io.Writer, m Manifest, snapshot []byte, stateDir string) error {
	m.Format = format
	manifest, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if buffer, ok := w.(*bytes.Buffer); ok { // one that grew by doubling would take three times the memory
		buffer.Grow(len(snapshot))
	}
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for an unknown level
	archive := tar.NewWriter(packed)
	var sums bytes.Buffer
	add := func(name string, data []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o600, ModTime: m.Taken}); err != nil {
			return err
		}
		_, err := archive.Write(data)
		sum := sha256.Sum256(data)
		sums.WriteString(sumLine(sum[:], name))
		return err
	}
	paths, err := release.Paths(stateDir)
	if err := errors.Join(err, add(manifestName, manifest), add(store.FileName, snapshot)); err != nil {
		return err
	}
	for _, name := range paths {
		data, err := os.ReadFile(filepath.Join(stateDir, name))
		if err == nil {
			err = add(name, data)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(add(sumsName, sums.Bytes()), archive.Close(), packed.Close())
}

// reader is a backup whose manifest has been read.
type reader struct {
	Manifest
	unpacked io.Reader
	archive  *tar.Reader
	// sums is what SHA256SUMS has to say of the files so far.
	sums bytes.Buffer
}

// Check reads a whole backup that is not encrypted.
func Check(file []byte) (Manifest, error) {
	r, err := newReader(bytes.NewReader(file), nil)
	if err != nil {
		return Manifest{}, err
	}
	return r.Manifest, r.each(func(name string) error { return r.copy(io.Discard, name) })
}

func newReader(from io.Reader, ids Identities) (*reader, error) {
	from, err := ids.open(from)
	if err != nil {
		return nil, err
	}
	unpacked, err := gzip.NewReader(from)
	if err != nil {
		return nil, errForeign
	}
	r := &reader{unpacked: unpacked, archive: tar.NewReader(unpacked)}
	if header, err := r.archive.Next(); err != nil || header.Name != manifestName || header.Size > maxManifest {
		return nil, errForeign
	}
	var manifest bytes.Buffer
	if r.copy(&manifest, manifestName) != nil || json.Unmarshal(manifest.Bytes(), &r.Manifest) != nil || r.Format < 1 {
		return nil, errForeign
	}
	return r, nil
}

func (r *reader) copy(to io.Writer, name string) error {
	hash := sha256.New()
	_, err := io.Copy(io.MultiWriter(to, hash), r.archive)
	r.sums.WriteString(sumLine(hash.Sum(nil), name))
	return err
}

// each calls take with each file's name, for it to copy. The files are sound only once each has returned nil.
func (r *reader) each(take func(name string) error) error {
	if r.Format > format {
		return fmt.Errorf("it has format %d and this muster reads format %d: use muster %s or newer", r.Format, format, r.Muster)
	}
	room := int64(maxUnpacked)
	for count := range maxFiles {
		header, err := r.archive.Next()
		switch {
		case err != nil:
			return damaged(err)
		case count > 0 && header.Name == sumsName:
			return r.finish()
		case header.Size > room:
			return fmt.Errorf("it unpacks to more than %d GiB, the limit: check that it is the right file, or use another copy", maxUnpacked>>30)
		case (count == 0 && header.Name != store.FileName) || (count > 0 && !release.Owns(header.Name)):
			return damaged(fmt.Errorf("it holds %.100q, of %d bytes, which does not belong there", header.Name, header.Size))
		}
		room -= header.Size
		if err := take(header.Name); err != nil {
			if _, local := errors.AsType[*os.PathError](err); local {
				return err
			}
			return damaged(err)
		}
	}
	return fmt.Errorf("it holds more than %d files, the limit: check that it is the right file, or use another copy", maxFiles)
}

func (r *reader) finish() error {
	sums, err := io.ReadAll(io.LimitReader(r.archive, int64(r.sums.Len())+1))
	if err != nil {
		return damaged(err)
	} else if !bytes.Equal(sums, r.sums.Bytes()) {
		return damaged(errors.New("a checksum does not match"))
	}
	rest, err := io.Copy(io.Discard, io.LimitReader(r.unpacked, maxPadding+1)) // gzip checks its own sum at the end
	if rest > maxPadding {
		return damaged(errors.New("it goes on after its last file"))
	} else if err != nil {
		return damaged(err)
	}
	return nil
}

func damaged(cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short: use another copy")
	}
	return fmt.Errorf("it is damaged (%w): use another copy", cause)
}
