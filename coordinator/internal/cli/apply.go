package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/pkg/client"
)

func applyCommand() *cobra.Command {
	command := &cobra.Command{Use: "apply -f FILE", Short: "Make the cluster match a file, and wait until every node is ready", Args: cobra.NoArgs,
		Long: "Show the plan, ask, carry it out, and wait until every node is ready. It gives up before the time limit when the cloud\n" +
			"refuses a change, or when for 15 seconds every node has been either ready or in need of help, and then names each node\n" +
			"that is not ready and why. After that, a time-out or Ctrl-C, the daemon and the nodes carry on. A plan that failed is\n" +
			"not tried again until the next apply."}
	return applying(command, func(*cobra.Command) error { return nil })
}

// applying gives a command the flags and the work of apply. prepare runs once the files are known to be sound.
func applying(command *cobra.Command, prepare func(*cobra.Command) error) *cobra.Command {
	files := fileFlags(command, "the cluster `FILE`")
	c, format := newChange(command), output.Flag(command)
	saved := command.Flags().String("plan", "", "in place of -f, carry out what plan --out saved in this `FILE`, without asking, unless anything has moved since")
	c.addNodeFlags()
	command.Flags().BoolVar(&c.consent.undoEdits, "undo-edits", false, "let the file win over what scale, remove or adopt changed in the stored spec")
	namesakeFlag(command, &c.request)
	command.MarkFlagsOneRequired("file", "plan")
	for _, partOfThePlan := range []string{"file", "set", "skip-drain", "skip-membership", "allow-namesake"} {
		command.MarkFlagsMutuallyExclusive("plan", partOfThePlan)
	}
	makePlan := func() (p client.Plan, err error) {
		fromFiles := !command.Flags().Changed("plan")
		if fromFiles {
			c.request.Bundle, err = files.load()
		}
		if err == nil {
			err = prepare(command)
		}
		switch {
		case err != nil:
			return p, err
		case !fromFiles:
			return c.planAgain(*saved)
		}
		p, err = c.plan()
		if err != nil {
			return p, files.locate(err)
		}
		return p, nil
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *format == output.JSON {
			c.outcome = &applied{}
		}
		p, err := makePlan()
		if err == nil {
			err = c.carryOut(p)
		}
		return c.outcome.print(command, p, err)
	}
	return command
}

// applied is the output of "apply -o json", which comes also when the command fails.
type applied struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
	// Approved means that the daemon has stored the plan, as this Revision. Without it, nothing has changed.
	Approved bool           `json:"approved"`
	Revision int            `json:"revision,omitempty"`
	Plan     *client.Plan   `json:"plan,omitempty"`
	Rollout  client.Rollout `json:"rollout,omitzero"`
	Nodes    []client.Node  `json:"nodes,omitempty"`
}

// print does nothing on nil. It returns the command's failure.
func (a *applied) print(command *cobra.Command, p client.Plan, failure error) error {
	if a == nil {
		return failure
	}
	a.OK = failure == nil
	if failure != nil {
		a.Error = program.Printable(failure.Error())
	}
	if p.Cluster != "" {
		p.ID, p.Digest, a.Plan = "", "", &p
	}
	return cmp.Or(failure, output.Print(command.OutOrStdout(), output.JSON, a, nil))
}

func destroyCommand() *cobra.Command {
	command := &cobra.Command{Use: "destroy", Short: "Delete all that muster made, and nothing else", Args: cobra.NoArgs,
		Long: "Delete all that muster made, and nothing else. It shows the plan, and asks for the cluster's name unless it has --yes.\n" +
			"For a cluster whose state is lost, -f names its servers with their mark, and --mark then deletes all that carries it."}
	c := newChange(command)
	files := fileFlags(command, "the `FILE` of a cluster whose state is lost, which says where to look")
	mark := command.Flags().String("mark", "", "with -f, the mark of the resources to delete")
	command.RunE = func(command *cobra.Command, _ []string) error {
		c.request.Destroy = true
		c.consent.allowDelete, c.consent.destroying = c.consent.yes, true
		if len(files.paths) > 0 {
			bundle, err := files.load()
			if err != nil {
				return err
			}
			c.request.Orphans = &client.Orphans{Bundle: bundle, Mark: *mark}
		} else if *mark != "" {
			return errors.New("--mark needs -f FILE, which says where to look")
		} else if len(files.overrides) > 0 {
			return errors.New("--set needs -f FILE, whose keys it changes")
		}
		p, err := c.plan()
		if err != nil {
			return files.locate(err)
		} else if p.ID == "" {
			return printf(command, "There is nothing to destroy: this state directory has never held a cluster.\n"+
				"For one whose state is lost, run muster destroy -f FILE.\n")
		}
		return c.carryOut(p)
	}
	return command
}

func scaleCommand() *cobra.Command {
	return changeCommand(&cobra.Command{Use: "scale ROLE N", Short: "Change how many nodes a role has", Args: cobra.ExactArgs(2),
		Long: "Set a role's count in the stored spec. Scaling down removes the highest indexes, with their volumes and floating IPs.\n" +
			"Those take the cluster's name, typed, or --allow-delete; --yes covers only the servers."},
		func(request *client.PlanRequest, args []string) error {
			count, err := strconv.Atoi(args[1])
			if err != nil || count < 0 {
				return fmt.Errorf("cannot scale to %q: give the count that the role is to have, 0 or more", args[1])
			}
			request.Scale = &client.Scale{Role: args[0], Count: count}
			return nil
		})
}

func removeCommand() *cobra.Command {
	return nodeChangeCommand(&cobra.Command{Use: "remove [NODE...]", Short: "Delete nodes, and renumber no other",
		Long: "Delete nodes with their volumes and floating IPs. Those take the cluster's name, typed, or --allow-delete; --yes covers\n" +
			"only the servers. The stored spec gets a lower count, and their indexes in skipIndexes. " +
			"An adopted server is only forgotten."},
		nil, func(request *client.PlanRequest, names []string) { request.Remove = names })
}

func replaceCommand() *cobra.Command {
	return nodeChangeCommand(&cobra.Command{Use: "replace [NODE...]", Short: "Give nodes new servers",
		Long: "Give nodes new servers, in batches. Each keeps its name, ports, addresses, floating IP, volumes and etcd index.\n" +
			"Volumes that others attached are attached again."},
		notOwned, func(request *client.PlanRequest, names []string) { request.Replace = names })
}

func takeOverCommand() *cobra.Command {
	command := &cobra.Command{Use: "take-over [NODE...]", Short: "Make adopted servers on OpenStack muster's own",
		Long: "Mark an adopted server, with its ports, floating IP and volumes, as muster's, so that it can be rebooted, replaced and\n" +
			"deleted as any other. It shows the plan and asks, reboots nothing, and says how to make Heat or Terraform let go."}
	c, chosen := newChange(command), newChoice(command)
	chosen.passesOver = func(n client.Node) string {
		if !n.Adopted {
			return "muster's already"
		}
		return ""
	}
	serverID := command.Flags().String("server", "", "the `ID` of the node's server, where that has another name than the node")
	command.RunE = func(command *cobra.Command, args []string) error {
		names, err := chosen.names(args)
		if err == nil && *serverID != "" && len(names) > 1 {
			err = errors.New("--server is for one node: take the others over by themselves")
		}
		if err != nil {
			return err
		}
		for _, name := range names {
			c.request.TakeOver = append(c.request.TakeOver, client.TakeOver{Node: name, ServerID: *serverID})
		}
		if err := c.run(); err != nil {
			return err
		}
		return printf(command, "Now make the tool that made them let go, and update your file from muster config.\n")
	}
	return command
}

// nodeChangeCommand is changeCommand for one that takes nodes and selectors.
func nodeChangeCommand(command *cobra.Command, passesOver func(client.Node) string, fill func(*client.PlanRequest, []string)) *cobra.Command {
	chosen := newChoice(command)
	chosen.passesOver = passesOver
	return changeCommand(command, func(request *client.PlanRequest, args []string) error {
		names, err := chosen.names(args)
		fill(request, names)
		return err
	})
}

// changeCommand makes a command whose arguments fill in a request. It shows the plan for that, and carries it out.
func changeCommand(command *cobra.Command, fill func(request *client.PlanRequest, args []string) error) *cobra.Command {
	c := newChange(command)
	c.addNodeFlags()
	command.RunE = func(_ *cobra.Command, args []string) error {
		if err := fill(&c.request, args); err != nil {
			return err
		}
		return c.run()
	}
	return command
}

func adoptCommand() *cobra.Command {
	command := &cobra.Command{Use: "adopt ROLE NAME", Short: "Add an existing server to a role, and print its join file", Args: cobra.ExactArgs(2),
		Long: "Add an existing server to a role in the stored spec, and print the join file that muster-agent join reads on that server. " +
			"The file holds a token. The server runs only the role's adoptedSteps, and muster never deletes, rebuilds or reboots it.",
		Example: "  muster adopt Compute compute-0 --yes | ssh compute-0 sudo muster-agent join"}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	reissue := command.Flags().Bool("reissue", false, "end the server's certificate and any earlier join file, as when it has lost its key")
	command.RunE = func(command *cobra.Command, args []string) error {
		server := client.Adopt{Role: args[0], Node: args[1]}
		if err := program.KeepPrivate(command.OutOrStdout()); err != nil {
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
