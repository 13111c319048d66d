// Package release knows the agent releases on offer. Every file is kept under its SHA-256 until nothing needs it, so
// user-data that names an earlier release still works after muster is upgraded.
package release

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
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

// A source is a muster-agent that runs on this host, or a directory as "make packages" lays it out:
// VERSION, and for each architecture ARCH/muster-agent with, if it was packaged, the same name plus .rpm and .deb.
const (
	agentName   = "muster-agent"
	versionName = "VERSION"
)

var (
	architectures = []string{"amd64", "arm64"}
	validVersion  = text.NewPattern(`^[\w.+~-]{1,100}$`)
)

// Beside returns the source that came with the muster at executable.
func Beside(executable string) string {
	packaged := filepath.Join(filepath.Dir(executable), "..", "lib", "muster", "agent")
	if _, err := os.Stat(packaged); err == nil {
		return packaged
	}
	return filepath.Join(filepath.Dir(executable), agentName)
}

// CheckSource says why Open could not use a source. It changes nothing.
func CheckSource(ctx context.Context, source string) error {
	_, _, err := read(ctx, source, func(path string) (string, error) { return path, nil })
	if err != nil {
		return fmt.Errorf("cannot use the agent to hand out: %w", err)
	}
	return nil
}

// read describes a source, and hands each of its files to keep, which returns the digest.
// It also returns the path of the agent for this host, if there is one.
func read(ctx context.Context, source string, keep func(path string) (string, error)) (r Release, native string, err error) {
	info, err := os.Stat(source)
	if err != nil {
		return r, "", fmt.Errorf("%w: put muster-agent beside muster, or pass --agent", err)
	}
	if info.IsDir() {
		r, err = readDirectory(source, keep)
		return r, filepath.Join(source, runtime.GOARCH, agentName), err
	}
	r.Version, err = askVersion(ctx, source)
	if err != nil {
		return r, "", err
	}
	digest, err := keep(source)
	r.Files = map[string]Files{runtime.GOARCH: {Binary: digest}}
	return r, source, err
}

func readDirectory(dir string, keep func(path string) (string, error)) (Release, error) {
	version, err := os.ReadFile(filepath.Join(dir, versionName))
	if err != nil {
		return Release{}, fmt.Errorf("%w: name a muster-agent, or the directory lib/muster/agent of a muster package", err)
	}
	r := Release{Version: strings.TrimSpace(string(version)), Files: map[string]Files{}}
	if !validVersion.MatchString(r.Version) {
		return r, fmt.Errorf("%s holds no version: install muster again", filepath.Join(dir, versionName))
	}
	for _, arch := range architectures {
		var files Files
		for suffix, digest := range map[string]*string{"": &files.Binary, ".rpm": &files.RPM, ".deb": &files.Deb} {
			path := filepath.Join(dir, arch, agentName+suffix)
			if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			*digest, err = keep(path)
			if err != nil {
				return r, err
			}
		}
		if files.Binary != "" {
			r.Files[arch] = files
		}
	}
	if len(r.Files) == 0 {
		return r, fmt.Errorf("%s has no %s under %s: install muster again", dir, agentName, strings.Join(architectures, " or "))
	}
	return r, nil
}

func askVersion(ctx context.Context, agent string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, agent, "--version")
	// The agent gets none of the daemon's credentials, and one built with the race detector does not linger.
	command.Env, command.WaitDelay = []string{"PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}, time.Second
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s --version: %w: name a muster-agent that runs on this machine", agent, err)
	}
	version, found := strings.CutPrefix(strings.TrimSpace(string(output)), agentName+" version ")
	if !found || !validVersion.MatchString(version) {
		return "", fmt.Errorf("%s is not a muster-agent: to --version it says %.60q", agent, output)
	}
	return version, nil
}
