// Package harness drives muster's real binaries as an operator does, for the end-to-end tests.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

const module = "github.com/muster/muster"

// The programs under test, set by Main.
var Muster, Inventory, Agent string

var agentRace bool

// AgentBuild says how the agent is built.
type AgentBuild bool

const (
	// LikeTests gives the agent the race detector when the tests have it. It then runs only on this machine.
	LikeTests AgentBuild = false
	// Static builds the agent as it ships, for containers and guests.
	Static AgentBuild = true
)

// Main builds the programs, runs a package's tests and returns the exit status.
func Main(m *testing.M, agent AgentBuild) int {
	info, _ := debug.ReadBuildInfo()
	return run(m, info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}), agent)
}

// MainAsShipped is Main with all programs built as they ship, for tests of how much memory they take.
func MainAsShipped(m *testing.M) int { return run(m, false, Static) }

func run(m *testing.M, race bool, agent AgentBuild) int {
	dir, err := os.MkdirTemp("", "muster-bin-")
	if err == nil {
		defer os.RemoveAll(dir)
		Muster, Inventory, Agent = filepath.Join(dir, "muster"), filepath.Join(dir, "muster-inventory"), filepath.Join(dir, "muster-agent")
		if err = build(dir, "/coordinator/cmd/...", race); err == nil {
			agentRace = race && agent == LikeTests
			err = build(Agent, "/agent/cmd/muster-agent", agentRace)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

// build uses the flags of "make test" or of "make build", to share their caches.
func build(path, pkg string, race bool, variables ...string) error {
	set := ""
	for _, variable := range variables {
		set += " -X " + module + variable
	}
	command := exec.Command("go", "build", "-race", "-ldflags=-w"+set, "-o", path, module+pkg)
	if !race {
		command = exec.Command("go", "build", "-trimpath", "-ldflags=-s -w"+set, "-o", path, module+pkg)
		command.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build %s: %w\n%s", pkg, err, output)
	}
	return nil
}
