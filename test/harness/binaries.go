// Package harness drives muster's real binaries as an operator does, for the end-to-end tests.
package harness

import (
	"cmp"
	"flag"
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

// plainMuster is Muster without the race detector, which makes a short command several times as dear.
var plainMuster string

var agentRace bool

// AgentBuild says how the agent is built.
type AgentBuild bool

const (
	// LikeTests gives the agent the race detector when the tests have it. It then runs only on this machine.
	LikeTests AgentBuild = false
	// Static builds the agent as it ships, for containers and guests.
	Static AgentBuild = true
)

// Main builds the programs, runs a package's tests and returns the exit status. With -short it runs none.
func Main(m *testing.M, agent AgentBuild) int {
	info, _ := debug.ReadBuildInfo()
	return run(m, info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}), agent)
}

// MainAsShipped is Main with all programs built as they ship, for tests of how much memory they take.
func MainAsShipped(m *testing.M) int { return run(m, false, Static) }

func run(m *testing.M, race bool, agent AgentBuild) int {
	flag.Parse()
	if testing.Short() {
		setFlag("test.run", "^$")
		return m.Run()
	}
	// Whatever a test builds then shares the cache of "make build".
	err := os.Setenv("CGO_ENABLED", "0")
	dir, dirErr := os.MkdirTemp("", "muster-bin-")
	defer os.RemoveAll(dir)
	err = cmp.Or(err, dirErr)
	if err == nil {
		err = buildPrograms(dir, race, agent)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

func buildPrograms(dir string, race bool, agent AgentBuild) error {
	Muster, Inventory, Agent = filepath.Join(dir, "muster"), filepath.Join(dir, "muster-inventory"), filepath.Join(dir, "muster-agent")
	agentRace = race && agent == LikeTests
	if race {
		plainMuster = filepath.Join(dir, "muster-plain")
		if err := build(plainMuster, "/coordinator/cmd/muster", false); err != nil {
			return err
		}
	}
	if err := build(dir, "/coordinator/cmd/...", race); err != nil {
		return err
	}
	return build(Agent, "/agent/cmd/muster-agent", agentRace)
}

func setFlag(name, value string) {
	if err := flag.Set(name, value); err != nil {
		panic(err)
	}
}

// build uses the flags of "make test" or of "make build", to share their caches.
func build(path, pkg string, race bool, variables ...string) error {
	set := ""
	for _, variable := range variables {
		set += " -X " + module + variable
	}
	command := exec.Command("go", "build", fmt.Sprint("-race=", race), "-trimpath", "-ldflags=-s -w"+set, "-o", path, module+pkg)
	if race {
		command.Env = append(os.Environ(), "CGO_ENABLED=1")
	}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build %s: %w\n%s", pkg, err, output)
	}
	return nil
}
