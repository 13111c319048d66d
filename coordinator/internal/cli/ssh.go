package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// ownConfigs follow muster's entries, since ssh reads neither once it is given a file.
const ownConfigs = "Match all\nInclude ~/.ssh/config\nInclude /etc/ssh/ssh_config\n"

func sshCommand() *cobra.Command {
	command := &cobra.Command{Use: "ssh [NODE] [-- SSH OPTIONS AND COMMAND]", Short: "Log in to a node, accepting only the host key that it has reported",
		Long: "Run ssh with the node's address, its role's sshUser and its host keys, and with the rest of your own SSH config. A selector\n" +
			"gives the first node that is ready. What follows -- goes to ssh after the host, and its exit status is the command's.",
		Example: "  muster ssh demo-web-0\n  muster ssh --role web -- -i ~/.ssh/ops uptime"}
	chosen := newChoice(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		named, rest := args, []string(nil)
		if dash := command.ArgsLenAtDash(); dash >= 0 {
			named, rest = args[:dash], args[dash:]
		}
		if len(named) > 1 || (len(named) == 0 && !chosen.hasSelector()) {
			return errors.New("name one node, or give a selector; a command goes after --, and muster exec runs one on several nodes")
		}
		nodes, err := chosen.nodes(named)
		if err != nil {
			return err
		}
		node := nodes[max(0, slices.IndexFunc(nodes, func(n client.Node) bool { return n.Phase == client.Ready }))]
		if len(nodes) > 1 {
			command.PrintErrf("Logging in to %s, of %d that are selected.\n", node.Name, len(nodes))
		}
		return logIn(command, node, rest)
	}
	return command
}

func logIn(command *cobra.Command, node client.Node, args []string) error {
	work, err := os.MkdirTemp("", "muster-ssh-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	configPath := filepath.Join(work, "config")
	q := api.InventoryQuery{AllowPartial: true}
	q.Style, q.KnownHosts, q.Format = cluster.StylePlain, filepath.Join(work, knownHostsName), "known-hosts"
	keys, keysErr := program.Call(command, api.Inventory, q)
	q.Format = "ssh-config"
	config, err := program.Call(command, api.Inventory, q)
	if err := cmp.Or(keysErr, err); err != nil {
		return err
	}
	// Without its entry, ssh would look the name up, and offer to trust whoever answers.
	if node.Phase == client.Stopped || !strings.Contains("\n"+string(config), "\nHost "+node.Name+" ") {
		return fmt.Errorf("cannot log in to %s, which is %s: muster why %[1]s says more", node.Name, node.Phase)
	}
	if err := errors.Join(os.WriteFile(q.KnownHosts, keys, 0o600), os.WriteFile(configPath, append(config, ownConfigs...), 0o600)); err != nil {
		return err
	}
	ssh := exec.CommandContext(command.Context(), "ssh", append([]string{"-F", configPath, node.Name}, args...)...)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = command.InOrStdin(), command.OutOrStdout(), command.ErrOrStderr()
	ssh.Cancel = func() error { return ssh.Process.Signal(syscall.SIGTERM) } // it then puts the terminal back
	ssh.WaitDelay = 5 * time.Second
	err = ssh.Run()
	if exit, ended := errors.AsType[*exec.ExitError](err); ended && exit.ExitCode() > 0 {
		return program.Exit(exit.ExitCode())
	}
	return err
}
