package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// BuildRelease builds muster and its agent as an earlier commit of this repository has them, and returns the path of muster.
func BuildRelease(t *testing.T, commit, version string) string {
	t.Helper()
	dir := t.TempDir()
	command := exec.Command("bash", "-euo", "pipefail", "-c", `
		git -C "$(git rev-parse --show-toplevel)" archive "$1" | tar -x -C "$2"
		go -C "$2" build -trimpath -ldflags "-s -w -X $3" -o bin/ ./coordinator/cmd/muster ./agent/cmd/muster-agent`,
		"build", commit, dir, module+"/internal/version.Version="+version)
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if err := Capture(command).Err(); err != nil {
		t.Fatalf("cannot build commit %s, which a shallow clone lacks: %v", commit, err)
	}
	return filepath.Join(dir, "bin", "muster")
}
