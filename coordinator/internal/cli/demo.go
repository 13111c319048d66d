package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/daemon"
	"github.com/muster/muster/coordinator/internal/demo"
)

func demoCommand() *cobra.Command {
	command := &cobra.Command{Use: "demo", Short: "Bring up six nodes on this machine, show them, and clean up", Args: cobra.NoArgs,
		Long: "Bring up six nodes on this machine, show them, and clean up. It has a daemon and state of its own, and touches no\n" +
			"other cluster."}
	image := command.Flags().String("docker-image", "", "make the nodes containers of this image, instead of processes")
	command.RunE = func(command *cobra.Command, _ []string) error { return runDemo(command, *image) }
	return command
}

// runDemo keeps its state in a directory of its own, so it cannot touch a real cluster's.
func runDemo(command *cobra.Command, image string) error {
	stateDir, err := os.MkdirTemp("", "muster-demo-")
	if err != nil {
		return err
	}
	out, progress := command.OutOrStdout(), command.ErrOrStderr()
	d, err := startDaemon(daemon.Options{StateDir: stateDir}, progress, slog.LevelError)
	if err != nil {
		return errors.Join(err, os.RemoveAll(stateDir))
	}
	// Closing the terminal, or a pipe into head, must not leave nodes behind.
	// SIGPIPE also comes when a node closes its connection, so it ends nothing.
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err = runner{stateDir, out, progress}.tour(ctx, image)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}

	fmt.Fprintln(out, "\n$ muster destroy --yes")
	failure := runner{stateDir, io.Discard, io.Discard}.run(context.WithoutCancel(ctx), "destroy", "--yes", "--timeout=5m")
	if failure := errors.Join(failure, d.Close()); failure != nil {
		return errors.Join(err, fmt.Errorf("cannot clean up: %w; run muster serve and muster destroy with --state-dir %s", failure, stateDir))
	}
	fmt.Fprintln(out, "Nothing is left.")
	return errors.Join(err, os.RemoveAll(stateDir))
}

// runner runs commands on one state directory, whichever cluster the environment names.
type runner struct {
	stateDir      string
	out, progress io.Writer
}

func (r runner) run(ctx context.Context, args ...string) error {
	root := rootCommand()
	root.SilenceUsage, root.SilenceErrors = true, true
	root.PersistentFlags().String("state-dir", r.stateDir, "")
	root.SetOut(r.out)
	root.SetErr(r.progress)
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}

func (r runner) tour(ctx context.Context, image string) error {
	path, err := demo.Write(r.stateDir, image)
	if err != nil {
		return err
	}
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	fmt.Fprintf(r.out, "$ cat cluster.yaml\n%s\n$ muster apply -f cluster.yaml --yes\n", file)
	if err := r.run(ctx, "apply", "-f", path, "--yes", "--timeout=5m"); err != nil {
		return err
	}
	fmt.Fprintln(r.out, "\n$ muster nodes")
	if err := r.run(ctx, "nodes"); err != nil {
		return err
	}
	fmt.Fprintln(r.out, "\n$ muster inventory --format yaml")
	// The empty flags hide the environment, which may name a real cluster's file of host keys.
	return r.run(ctx, "inventory", "--format=yaml", "--known-hosts=", "--style=")
}
