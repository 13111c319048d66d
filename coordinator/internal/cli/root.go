// Package cli is muster's commands. Results go to stdout; progress, questions and errors go to stderr.
package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/cli/listing"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/manual"
	"github.com/muster/muster/pkg/client"
)

// session is what every command shares.
type session struct {
	stateDir string
	in       io.Reader
	out, err io.Writer
}

func (s *session) client() *client.Client { return client.New(s.stateDir) }

// Main runs the command line, and returns the exit status.
func Main() int {
	s := &session{in: os.Stdin, out: os.Stdout, err: os.Stderr}
	root := &cobra.Command{Use: "muster", Short: "Bring up a fleet of servers, and always know what is in it"}
	root.AddCommand(manual.Command())
	root.AddCommand(s.initCommand(), s.importCommand(), s.validateCommand(), s.schemaCommand(), s.serveCommand(), s.planCommand(), s.applyCommand(), s.destroyCommand(),
		s.nodesCommand(), s.whyCommand(), s.retryCommand(), s.markCommand(), s.configCommand(), s.hostsCommand(), s.dnsCommand(), s.demoCommand())
	root.AddCommand(s.eventsCommand(), s.logsCommand(), s.waitCommand(), s.pageCommand())
	root.AddCommand(s.scaleCommand(), s.removeCommand(), s.replaceCommand(), s.adoptCommand(), s.rolloutCommand(), s.upgradeCommand())
	root.AddCommand(s.playbookCommand(), listing.InventoryCommand(&s.stateDir), listing.KnownHostsCommand(&s.stateDir), listing.SSHConfigCommand(&s.stateDir))
	root.AddCommand(s.backupCommand(), s.restoreCommand(), s.rotateCommand(), s.doctorCommand())
	return program.Run(root, &s.stateDir)
}

// fileFlag adds the required -f.
func fileFlag(command *cobra.Command) *string {
	path := command.Flags().StringP("file", "f", "", "the cluster file")
	_ = command.MarkFlagRequired("file") // fails only for an unknown flag
	return path
}

// write prints a result as it came.
func (s *session) write(result []byte, err error) error {
	if err == nil {
		_, err = s.out.Write(result)
	}
	return err
}
