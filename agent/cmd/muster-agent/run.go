package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/internal/node"
)

func nodeRootFlag(command *cobra.Command) *string {
	return command.Flags().String("root", "/", "a process node's directory")
}

func runCommand() *cobra.Command {
	command := &cobra.Command{Use: "run", Short: "Enrol, gossip and bring this node up", Args: cobra.NoArgs,
		Long: "Run the agent: enrol, gossip and bring this node up. muster-agent.service starts it."}
	root := nodeRootFlag(command)
	var level slog.Level
	command.Flags().TextVar(&level, "log-level", level, "debug, info, warn or error")
	command.RunE = func(command *cobra.Command, _ []string) error {
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
		dir, err := filepath.Abs(*root)
		if err != nil {
			return err
		}
		keepSmall()
		return node.Run(command.Context(), dir)
	}
	return command
}

// keepSmall keeps the agent small beside the node's real work. It mostly waits, and its live heap is a few megabytes.
func keepSmall() {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(35)
	// The runtime's monitor otherwise wakes every 20 µs whenever the agent has work. Without this the agent only costs more.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(2*time.Millisecond), 0)
}
