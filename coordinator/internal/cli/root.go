// Package cli is muster's commands. Results go to stdout; progress, questions and errors go to stderr.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/manual"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/version"
)

// session is what every command shares.
type session struct {
	stateDir string
	in       io.Reader
	out, err io.Writer
}

func (s *session) client() *api.Client { return api.NewClient(s.stateDir) }

// errChanges ends "plan --detailed-exitcode" with status 2, and no message.
var errChanges = errors.New("there are changes")

// Main runs the command line, and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	s := &session{in: os.Stdin, out: os.Stdout, err: os.Stderr}
	root := &cobra.Command{
		Use:           "muster",
		Short:         "Bring up a fleet of servers, and always know what is in it",
		Version:       version.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	s.chooseStateDir(root)
	root.AddCommand(manual.Command())
	root.AddCommand(s.initCommand(), s.importCommand(), s.validateCommand(), s.schemaCommand(), s.serveCommand(), s.planCommand(), s.applyCommand(), s.destroyCommand(),
		s.nodesCommand(), s.whyCommand(), s.retryCommand(), s.markCommand(), s.configCommand(), s.inventoryCommand(), s.hostsCommand(), s.dnsCommand(), s.demoCommand())
	root.AddCommand(s.eventsCommand(), s.logsCommand(), s.waitCommand(), s.pageCommand())
	root.AddCommand(s.scaleCommand(), s.removeCommand(), s.replaceCommand(), s.adoptCommand(), s.rolloutCommand(), s.upgradeCommand())
	root.AddCommand(s.playbookCommand(), s.knownHostsCommand(), s.sshConfigCommand())
	root.AddCommand(s.backupCommand(), s.restoreCommand(), s.rotateCommand(), s.doctorCommand())
	if filepath.Base(os.Args[0]) == inventoryProgram {
		root.SetArgs(append([]string{"inventory"}, os.Args[1:]...))
	}

	err := root.ExecuteContext(ctx)
	if errors.Is(err, errChanges) {
		return 2
	} else if err != nil {
		fmt.Fprintln(s.err, "muster:", printable(err.Error()))
		return 1
	}
	return 0
}

// printable keeps a message's lines and their indentation, and lets nothing in it steer the terminal.
func printable(message string) string {
	lines := strings.Split(strings.TrimSpace(message), "\n")
	for i, line := range lines {
		lines[i] = line[:len(line)-len(strings.TrimLeft(line, " "))] + text.Line(line, 2000)
	}
	return strings.Join(lines, "\n")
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
