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
	"github.com/muster/muster/pkg/client"
)

func (s *session) adoptCommand() *cobra.Command {
	command := &cobra.Command{Use: "adopt ROLE NAME", Short: "Add an existing server to a role, and print its join file", Args: cobra.ExactArgs(2),
		Long: "Add an existing server to a role in the stored spec, and print the join file that muster-agent join reads on that server. " +
			"The file holds a token. The server runs only the role's adoptedSteps, and muster never deletes, rebuilds or reboots it.",
		Example: "  muster adopt Compute compute-0 --yes | ssh compute-0 sudo muster-agent join"}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	reissue := command.Flags().Bool("reissue", false, "end the server's certificate and any earlier join file, as when it has lost its key")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx, server := command.Context(), client.Adopt{Role: args[0], Node: args[1]}
		if err := keepPrivate(s.out); err != nil {
			return fmt.Errorf("nothing was changed: the join file holds a token, and others could read it: %w", err)
		}
		if err := s.adopt(ctx, server, *yes); err != nil {
			return err
		}
		config, err := api.JoinFile.Call(ctx, s.client(), api.JoinRequest{Node: server.Node, Reissue: *reissue})
		if err == nil {
			err = json.NewEncoder(s.out).Encode(config)
		}
		if err == nil {
			fmt.Fprintf(s.err, "The join file is for %s alone. There, as root, muster-agent join reads it on standard input.\n", config.Node)
		}
		return err
	}
	return command
}

// adopt puts a server in the stored spec, unless it is there. The plan goes to stderr, as stdout is for the join file.
func (s *session) adopt(ctx context.Context, server client.Adopt, yes bool) error {
	status, err := api.Status.Call(ctx, s.client(), api.StatusQuery{})
	if err != nil || slices.ContainsFunc(status.Nodes, func(n client.Node) bool {
		return n.Adopted && n.Name == server.Node && strings.EqualFold(n.Role, server.Role)
	}) {
		return err
	}
	p, err := api.MakePlan.Call(ctx, s.client(), client.PlanRequest{Adopt: &server})
	if err != nil {
		return err
	}
	describePlan(s.err, p)
	approval, err := s.confirm(ctx, p, consent{yes: yes})
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	_, err = api.Approve.Call(context.WithoutCancel(ctx), s.client(), api.PlanApproval{ID: p.ID, Approval: approval})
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
