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
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/daemon"
	"github.com/muster/muster/coordinator/internal/demo"
	"github.com/muster/muster/coordinator/internal/selector"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/pkg/client"
)

func (s *session) demoCommand() *cobra.Command {
	command := &cobra.Command{Use: "demo", Short: "Bring up six nodes on this machine, show them, and clean up", Args: cobra.NoArgs,
		Long: "Bring up six nodes on this machine, show them, and clean up. It has a daemon and state of its own, and touches no\n" +
			"other cluster."}
	image := command.Flags().String("docker-image", "", "make the nodes containers of this image, instead of processes")
	command.RunE = func(command *cobra.Command, _ []string) error { return s.demo(command.Context(), *image) }
	return command
}

// demo keeps its state in a directory of its own, so it cannot touch a real cluster's.
func (s *session) demo(ctx context.Context, image string) (err error) {
	if s.stateDir, err = os.MkdirTemp("", "muster-demo-"); err != nil {
		return err
	}
	d, err := s.startDaemon(daemon.Options{}, slog.LevelError)
	if err != nil {
		return errors.Join(err, os.RemoveAll(s.stateDir))
	}
	// Closing the terminal, or a pipe into head, must not leave nodes behind.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	agreed := consent{yes: true, timeout: 5 * time.Minute}
	if err = s.tour(ctx, image, agreed); ctx.Err() != nil {
		err = errors.New("interrupted")
	}

	fmt.Fprintln(s.out, "\n$ muster destroy --yes")
	quiet := &session{stateDir: s.stateDir, out: io.Discard, err: io.Discard}
	if failure := errors.Join(quiet.destroy(context.WithoutCancel(ctx), agreed), d.Close()); failure != nil {
		return errors.Join(err, fmt.Errorf("cannot clean up: %w; run muster serve and muster destroy with --state-dir %s", failure, s.stateDir))
	}
	fmt.Fprintln(s.out, "Nothing is left.")
	return errors.Join(err, os.RemoveAll(s.stateDir))
}

func (s *session) tour(ctx context.Context, image string, agreed consent) error {
	path, err := demo.Write(s.stateDir, image)
	if err != nil {
		return err
	}
	for i, stop := range []struct {
		command string
		show    func() error
	}{
		{"cat cluster.yaml", func() error { return s.write(os.ReadFile(path)) }},
		{"muster apply -f cluster.yaml --yes", func() error { return s.apply(ctx, path, agreed) }},
		{"muster nodes", func() error { return s.listNodes(ctx, output.Text, &selector.Selector{}) }},
		{"muster inventory --format yaml", func() error {
			return s.write(api.Inventory.Call(ctx, client.New(s.stateDir), api.InventoryQuery{Format: "yaml"}))
		}},
	} {
		if i > 0 {
			fmt.Fprintln(s.out)
		}
		fmt.Fprintln(s.out, "$", stop.command)
		if err := stop.show(); err != nil {
			return err
		}
	}
	return nil
}
