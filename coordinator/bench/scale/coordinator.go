//go:build bench

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/muster/muster/coordinator/internal/daemon"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/bench/rig"
)

// serve is the real daemon on a simulated cloud, in a process of its own so that its memory and CPU time can be read.
func serve(ctx context.Context, stateDir string) error {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	profile := func(kind string) (*os.File, error) {
		return os.Create(filepath.Join(*profiles, fmt.Sprintf("%s-%s.prof", kind, time.Now().Format("150405"))))
	}
	if *profiles != "" {
		file, err := profile("cpu")
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	daemon.Simulate(newCloud(os.Stdout))
	d, err := daemon.Start(daemon.Options{StateDir: stateDir, Agent: filepath.Join(*rig.Bin, "muster-agent")})
	if err != nil {
		return err
	}
	<-ctx.Done()
	if *profiles != "" {
		var file *os.File
		if file, err = profile("heap"); err == nil {
			err = pprof.WriteHeapProfile(file)
		}
	}
	return errors.Join(err, d.Close())
}

// coordinator is a running serve.
type coordinator struct{ command *exec.Cmd }

// startCoordinator gives each server that it makes an agent, which runs until ctx ends.
func startCoordinator(ctx context.Context, stateDir string) (coordinator, error) {
	self, err := os.Executable()
	if err != nil {
		return coordinator{}, err
	}
	command := exec.CommandContext(ctx, self, "-serve", stateDir, "-bin", *rig.Bin, "-profiles", *profiles)
	command.Stderr = os.Stderr
	boots, err := command.StdoutPipe()
	if err != nil {
		return coordinator{}, err
	}
	go func() {
		for decoder := json.NewDecoder(boots); ; {
			var config wire.AgentConfig
			if decoder.Decode(&config) != nil {
				return
			}
			go runAgent(ctx, config)
		}
	}()
	return coordinator{command}, command.Start()
}

// stop returns the CPU time that it used, and its peak resident memory in MB.
func (c coordinator) stop() (cpu time.Duration, peak float64, err error) {
	// The exit status's Maxrss would start from this process's own, which holds the agents.
	peak, err = rig.Memory(c.command.Process.Pid, "status", "VmHWM:")
	if err := errors.Join(err, c.command.Process.Signal(syscall.SIGTERM), c.command.Wait()); err != nil {
		return 0, 0, err
	}
	state := c.command.ProcessState
	return state.UserTime() + state.SystemTime(), peak, nil
}
