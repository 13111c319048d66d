// Package reference tests that the reference pages, the schema and the Go API's baseline agree with the code.
package reference

import (
	"os"
	"os/exec"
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
