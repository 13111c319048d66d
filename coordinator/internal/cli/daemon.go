package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/daemon"
	"github.com/muster/muster/coordinator/internal/page"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/shared/etcd"
	"github.com/muster/muster/internal/watchdog"
)

func serveCommand() *cobra.Command {
	command := &cobra.Command{Use: "serve", Short: "Run the daemon of one cluster", Args: cobra.NoArgs,
		Long: "Run the daemon of one cluster, in the foreground. One state directory holds one cluster. Nodes keep running while the\n" +
			"daemon is stopped, and a plan that was under way carries on when it starts again. Of several daemons with the same --store,\n" +
			"one leads and the others stand by."}
	var o daemon.Options
	command.Flags().StringVar(&o.HTTP, "http", page.DefaultAddress, "the loopback address of the status page and the metrics; port 0 picks a free one")
	command.Flags().StringVar(&o.Agent, "agent", "", "the muster-agent that a new cluster gets, or a package's lib/muster/agent (default: what came with this program)")
	command.Flags().BoolVar(&o.GroupAccess, "group-access", false, "let members of the daemon's group use its socket, and so run every command")
	command.Flags().StringVar(&o.API, "api", "", "also serve the API on this HOST:PORT, over mutual TLS, to those whom muster access lets in")
	command.Flags().StringVar(&o.APIAddress, "api-address", "", "the HOST:PORT that context files get (default: that of --api, or this machine's name)")
	storeFlags(command, &o.Store, "keep the state in etcd")
	schedule := scheduleFlags(command)
	var level slog.Level
	command.Flags().TextVar(&level, "log-level", level, "debug, info, warn or error")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		o.StateDir = program.StateDir(command)
		o.Backups, err = schedule()
		if err := cmp.Or(err, onlyWith(command, "api", "api-address"), checkStoreFlags(command)); err != nil {
			return err
		}
		d, err := startDaemon(o, command.ErrOrStderr(), level)
		if err != nil {
			return err
		}
		watchdog.Start(command.Context(), d.Pulse)
		select {
		case <-command.Context().Done():
		case err = <-d.Failed():
		}
		return errors.Join(err, d.Close())
	}
	return command
}

func storeFlags(command *cobra.Command, store *etcd.Config, does string) {
	flags := command.Flags()
	flags.StringVar(&store.URL, "store", "", does+": etcd://HOST:PORT,... and optionally /NAME")
	flags.StringVar(&store.CA, "store-ca", "", "the PEM file of the CA that has signed etcd's certificates (default: the system's)")
	flags.StringVar(&store.Certificate, "store-cert", "", "the PEM file of the certificate to show to etcd")
	flags.StringVar(&store.Key, "store-key", "", "the PEM file of that certificate's key")
}

func checkStoreFlags(command *cobra.Command) error {
	return onlyWith(command, "store", "store-ca", "store-cert", "store-key")
}

// onlyWith refuses flags that would do nothing without another, and that one if a script has left it empty.
func onlyWith(command *cobra.Command, needed string, others ...string) error {
	given := command.Flag(needed).Value.String() != ""
	if !given && command.Flags().Changed(needed) {
		return fmt.Errorf("--%s is empty: give it a value, or leave it out", needed)
	}
	if at := slices.IndexFunc(others, command.Flags().Changed); at >= 0 && !given {
		return fmt.Errorf("--%s does nothing without --%s: give both, or neither", others[at], needed)
	}
	return nil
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
