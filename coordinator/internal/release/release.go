// Package release knows the agent releases on offer. Every file is kept under its SHA-256 until nothing needs it, so
// user-data that names an earlier release still works after muster is upgraded.
package release

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/wire"
)

// Release is one build of the agent.
type Release struct {
	// Version is what the agent reports. Two builds from a changed checkout can share one.
	Version string `json:"version"`
	// Level is the wire.Level of the muster that came with it.
	Level int `json:"level,omitempty"`
	// Files is keyed by Go's name for an architecture: amd64 or arm64.
	Files map[string]Files `json:"files"`
}

// Files are SHA-256 digests in hex. A release that was not packaged has only Binary.
type Files struct {
	Binary string `json:"binary"`
	RPM    string `json:"rpm,omitempty"`
	Deb    string `json:"deb,omitempty"`
}

// Agent returns what a node needs to know of the release.
func (r Release) Agent() *wire.Agent {
	a := &wire.Agent{Version: r.Version, Binaries: map[string]string{}}
	for arch, files := range r.Files {
		a.Binaries[arch] = files.Binary
	}
	return a
}

// Same says whether two releases have the same files.
func (r Release) Same(other Release) bool { return maps.Equal(r.Files, other.Files) }

// Architectures returns the keys of Files, sorted.
func (r Release) Architectures() []string { return slices.Sorted(maps.Keys(r.Files)) }

func (r Release) digests() (all []string) {
	for _, arch := range r.Architectures() {
		all = append(all, r.Files[arch].Binary, r.Files[arch].RPM, r.Files[arch].Deb)
	}
	return slices.DeleteFunc(all, func(digest string) bool { return digest == "" })
}

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
