package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/backup"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/daemon"
	"github.com/muster/muster/coordinator/internal/page"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/internal/unixsock"
	"github.com/muster/muster/internal/watchdog"
	"github.com/muster/muster/pkg/client"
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

func backupCommand() *cobra.Command {
	return &cobra.Command{Use: "backup FILE", Short: "Write the running daemon's state to one file", Args: cobra.ExactArgs(1),
		Long: "Write the store and the agent packages to FILE, which only you can read. It holds the cluster's keys and secrets.\n" +
			"An earlier backup of the same cluster is replaced once the new one is whole. No other file is.",
		RunE: func(command *cobra.Command, args []string) error {
			m, err := backup.Save(args[0], func() ([]byte, error) { return program.Call(command, api.Backup, api.None{}) })
			if err != nil {
				return fmt.Errorf("cannot back up to %s: %w", args[0], err)
			}
			return printf(command, "%s\n", program.Printable(fmt.Sprintf("%s has %s. It holds the cluster's keys: keep it secret.", args[0], m)))
		}}
}

func restoreCommand() *cobra.Command {
	command := &cobra.Command{Use: "restore FILE", Short: "Put a backup into the state directory, while the daemon is stopped", Args: cobra.ExactArgs(1),
		Long: "Check a backup and put it into the state directory. The daemon then changes no node, and nothing in the cloud, until muster apply."}
	replace := command.Flags().Bool("replace-store", false, "set aside a store that is there already")
	command.RunE = func(command *cobra.Command, args []string) error {
		done, err := restore(command.Context(), program.StateDir(command), args[0], *replace)
		if err != nil {
			return fmt.Errorf("cannot restore %s: %w", args[0], err)
		}
		said := fmt.Sprintf("Restored %s, into %s.\n", done.Manifest, program.StateDir(command))
		if done.SetAside != "" {
			said += "The earlier store is now " + done.SetAside + ".\n"
		}
		return printf(command, "%s\n", program.Printable(said+"Start the daemon, then see muster nodes and muster plan -f FILE. Nothing is changed until muster apply."))
	}
	return command
}

func restore(ctx context.Context, stateDir, path string, replace bool) (backup.Restored, error) {
	// A daemon whose store was removed from under it holds no lock that Restore could see.
	if conn, err := unixsock.Dial(ctx, client.Socket(stateDir)); err == nil {
		conn.Close()
		return backup.Restored{}, fmt.Errorf("a daemon is running on %s: stop it first", stateDir)
	}
	file, err := os.Open(path)
	if err != nil {
		return backup.Restored{}, err
	}
	defer file.Close()
	request := backup.Request{StateDir: stateDir, Replace: replace, User: fmt.Sprint("uid ", os.Geteuid()), Now: time.Now()}
	if account, err := user.Current(); err == nil {
		request.User = account.Username
	}
	return backup.Restore(file, request)
}

func rotateCommand() *cobra.Command {
	command := &cobra.Command{Use: "rotate", Short: "Change the cluster's keys, or one of its secrets, while it runs",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("rotate takes no argument: name a secret with --secret NAME")
			}
			return nil
		},
		Long: "Give every node a new gossip key and a certificate from a new issuing CA, and then withdraw the old ones.\n" +
			"No step runs again and no unit restarts. A node that is away gets them when it returns. The root CA stays.\n" +
			"With --secret, make a new value for that generated secret instead, and roll it out in batches to the roles that use it."}
	c := &change{command: command, consent: consent{yes: true}}
	command.Flags().StringVar(&c.request.RotateSecret, "secret", "", "the secret that gets a new value")
	command.Flags().DurationVar(&c.timeout, "timeout", defaultTimeout, "with --secret, how long to wait; the daemon carries on after that")
	command.Flags().BoolP("yes", "y", false, "changes nothing, as rotate never asks")
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case !command.Flags().Changed("secret"):
			return say(command, api.Rotate, api.None{})
		case c.request.RotateSecret == "":
			return errors.New("--secret is empty: give the name of a secret")
		}
		return c.run()
	}
	return command
}
