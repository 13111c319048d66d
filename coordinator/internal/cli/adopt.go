package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/pkg/client"
)

func adoptCommand() *cobra.Command {
	command := &cobra.Command{Use: "adopt ROLE NAME", Short: "Add an existing server to a role, and print its join file", Args: cobra.ExactArgs(2),
		Long: "Add an existing server to a role in the stored spec, and print the join file that muster-agent join reads on that server. " +
			"The file holds a token. The server runs only the role's adoptedSteps, and muster never deletes, rebuilds or reboots it.",
		Example: "  muster adopt Compute compute-0 --yes | ssh compute-0 sudo muster-agent join"}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	reissue := command.Flags().Bool("reissue", false, "end the server's certificate and any earlier join file, as when it has lost its key")
	command.RunE = func(command *cobra.Command, args []string) error {
		server := client.Adopt{Role: args[0], Node: args[1]}
		if err := keepPrivate(command.OutOrStdout()); err != nil {
			return fmt.Errorf("nothing was changed: the join file holds a token, and others could read it: %w", err)
		}
		if err := adopt(command, server, *yes); err != nil {
			return err
		}
		config, err := program.Call(command, api.JoinFile, api.JoinRequest{Node: server.Node, Reissue: *reissue})
		if err == nil {
			err = json.NewEncoder(command.OutOrStdout()).Encode(config)
		}
		if err == nil {
			command.PrintErrf("The join file is for %s alone. There, as root, muster-agent join reads it on standard input.\n", config.Node)
		}
		return err
	}
	return command
}

// adopt puts a server in the stored spec, unless it is there. The plan goes to stderr, as stdout is for the join file.
func adopt(command *cobra.Command, server client.Adopt, yes bool) error {
	status, err := program.Call(command, api.Status, api.StatusQuery{})
	if err != nil || slices.ContainsFunc(status.Nodes, func(n client.Node) bool {
		return n.Adopted && n.Name == server.Node && strings.EqualFold(n.Role, server.Role)
	}) {
		return err
	}
	p, err := program.Call(command, api.MakePlan, client.PlanRequest{Adopt: &server})
	if err != nil {
		return err
	}
	describePlan(command.ErrOrStderr(), p)
	approval, err := consent{yes: yes}.confirm(command, p)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	_, err = api.Approve.Call(context.WithoutCancel(command.Context()), program.Client(command), api.PlanApproval{ID: p.ID, Approval: approval})
	return err
}

// keepPrivate closes a file that the shell has made for a command's output to all but its owner.
func keepPrivate(out io.Writer) error {
	file, ok := out.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode().Perm()&0o077 == 0 {
		return err
	}
	return file.Chmod(0o600)
}
