//go:build real

// Package packages tests what "make packages" builds. Packages are installed only in containers.
package packages

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/test/harness"
)

const (
	nodeImage      = "muster-lab-node"
	commandTimeout = 20 * time.Minute
)

// scratch holds a repository with a copy of the checkout, and what was built from its two commits.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "muster-packages-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

func try(dir, input, program string, args ...string) harness.Result {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stdin = dir, strings.NewReader(input)
	// Neither the user's git settings nor those of a make that runs the tests may count.
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "MAKEFLAGS=",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.test", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.test")
	return harness.Capture(command)
}

// tryBash runs a script on this machine. It stops at the first command that fails.
func tryBash(dir, script string, args ...string) harness.Result {
	return try(dir, "", "bash", append([]string{"-euo", "pipefail", "-c", "unset VERSION ARCHES SOURCE_DATE_EPOCH\n" + script, "bash"}, args...)...)
}

func output(t *testing.T, what string, result harness.Result) string {
	t.Helper()
	if err := result.Err(); err != nil {
		t.Fatalf("%s\nexit status %d\n%v", what, result.Code, err)
	}
	return strings.TrimSpace(result.Stdout)
}

func bash(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	return output(t, script, tryBash(dir, script, args...))
}

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}

// build is the output of one "make packages".
type build struct{ dist, version string }

// Only the older build has arm64, which is slow to compile.
var buildBoth = sync.OnceValue(func() harness.Result {
	return tryBash("../..", `
		mkdir "$1/repository"
		git ls-files -z --cached --others --exclude-standard --deduplicate |
			tar --create --null --files-from=- --ignore-failed-read | tar --extract --directory "$1/repository"
		cd "$1/repository"
		git init --quiet --initial-branch=main
		git add --all
		git commit --quiet --message older
		make packages >&2
		mv dist ../older
		packaging/version
		git commit --quiet --allow-empty --message newer
		make packages ARCHES=amd64 >&2
		mv dist ../newer
		packaging/version`, scratch)
})

func builds(t *testing.T) (older, newer build) {
	t.Helper()
	versions := strings.Fields(output(t, "make packages", buildBoth()))
	return build{filepath.Join(scratch, "older"), versions[0]}, build{filepath.Join(scratch, "newer"), versions[1]}
}

// unpack returns the top directory of an archive.
func (b build) unpack(t *testing.T, name, arch string) string {
	t.Helper()
	dir := t.TempDir()
	bash(t, dir, `tar -xzf "$1"`, fmt.Sprintf("%s/%s-%s-linux-%s.tar.gz", b.dist, name, b.version, arch))
	return filepath.Join(dir, name+"-"+b.version)
}
