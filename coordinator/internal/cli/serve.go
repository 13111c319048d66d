package cli

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/daemon"
	"github.com/muster/muster/coordinator/internal/page"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/internal/watchdog"
)

func serveCommand() *cobra.Command {
	command := &cobra.Command{Use: "serve", Short: "Run the daemon of one cluster", Args: cobra.NoArgs,
		Long: "Run the daemon of one cluster, in the foreground. One state directory holds one cluster. Nodes keep running while the\n" +
			"daemon is stopped, and a plan that was under way carries on when it starts again."}
	var o daemon.Options
	command.Flags().StringVar(&o.HTTP, "http", page.DefaultAddress, "the loopback address of the status page and the metrics; port 0 picks a free one")
	command.Flags().StringVar(&o.Agent, "agent", "", "the muster-agent that a new cluster gets, or a package's lib/muster/agent (default: what came with this program)")
	command.Flags().BoolVar(&o.GroupAccess, "group-access", false, "let members of the daemon's group use its socket, and so run every command")
	var level slog.Level
	command.Flags().TextVar(&level, "log-level", level, "debug, info, warn or error")
	command.RunE = func(command *cobra.Command, _ []string) error {
		o.StateDir = program.StateDir(command)
		d, err := startDaemon(o, command.ErrOrStderr(), level)
		if err != nil {
			return err
		}
		watchdog.Start(command.Context(), d.State.Pulse)
		<-command.Context().Done()
		return d.Close()
	}
	return command
}

func startDaemon(o daemon.Options, log io.Writer, level slog.Level) (*daemon.Daemon, error) {
	slog.SetDefault(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: level})))
	if o.Agent == "" {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		o.Agent = release.Beside(self)
	}
	agent, err := filepath.Abs(o.Agent)
	if err != nil {
		return nil, err
	}
	o.Agent = agent
	return daemon.Start(o)
}
