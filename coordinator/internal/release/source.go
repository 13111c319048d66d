package release

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
)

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
