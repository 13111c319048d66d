package cli

import (
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/daemon"
)

func (s *session) serveCommand() *cobra.Command {
	command := &cobra.Command{Use: "serve", Short: "Run the daemon of one cluster", Args: cobra.NoArgs}
	agent := command.Flags().String("agent", "", "the muster-agent that nodes get (default: the one beside this program)")
	var level slog.Level
	command.Flags().TextVar(&level, "log-level", level, "debug, info, warn or error")
	command.RunE = func(command *cobra.Command, _ []string) error {
		d, err := s.startDaemon(*agent, level)
		if err != nil {
			return err
		}
		<-command.Context().Done()
		return d.Close()
	}
	return command
}

func (s *session) startDaemon(agent string, level slog.Level) (*daemon.Daemon, error) {
	slog.SetDefault(slog.New(slog.NewTextHandler(s.err, &slog.HandlerOptions{Level: level})))
	if agent == "" {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		agent = filepath.Join(filepath.Dir(self), "muster-agent")
	}
	agent, err := filepath.Abs(agent)
	if err != nil {
		return nil, err
	}
	return daemon.Start(daemon.Options{StateDir: s.stateDir, Agent: agent})
}
