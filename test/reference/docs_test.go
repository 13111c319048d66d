// Package reference tests that the reference pages, the schema and the Go API's baseline agree with the code.
package reference

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m, harness.LikeTests)) }

// output runs a program with no environment, from which some flags take their defaults.
func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Env = []string{"GORACE=atexit_sleep_ms=0"}
	result := harness.Capture(command)
	if err := result.Err(); err != nil {
		t.Fatal(err)
	}
	return result.Stdout
}

func TestDocsAreCurrent(t *testing.T) {
	command := exec.CommandContext(t.Context(), "go", "run", "./internal/cmd/docgen", "-check", harness.Muster, harness.Agent)
	command.Dir = "../.."
	if said, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, said)
	}
}

// keepCurrent fails unless the file is what render makes of it, or with write makes it so.
func keepCurrent(path string, write bool, render func(old string) (string, error)) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	want, err := render(string(old))
	switch {
	case err != nil:
		return fmt.Errorf("cannot make %s: %w", filepath.Base(path), err)
	case want == string(old):
		return nil
	case !write:
		return fmt.Errorf("%s is stale: run make docs", filepath.Base(path))
	}
	return os.WriteFile(path, []byte(want), 0o644)
}
