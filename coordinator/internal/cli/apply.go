package cli

import (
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
	files := requireFiles(command)
	c := newChange(command)
	c.addNodeFlags()
	command.Flags().BoolVar(&c.consent.undoEdits, "undo-edits", false, "let the file win over what scale, remove or adopt changed in the stored spec")
	namesakeFlag(command, &c.request)
	command.RunE = func(command *cobra.Command, _ []string) error {
		bundle, err := files.load()
		if err != nil {
			return err
		}
		if err := prepare(command); err != nil {
			return err
		}
		c.request.Bundle = bundle
		p, err := c.plan()
		if err != nil {
			return files.locate(err)
		}
		return c.carryOut(p)
	}
	return command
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
	return changeCommand(&cobra.Command{Use: "remove NODE...", Short: "Delete nodes, and renumber no other", Args: cobra.MinimumNArgs(1),
		Long: "Delete nodes with their volumes and floating IPs. Those take the cluster's name, typed, or --allow-delete; --yes covers\n" +
			"only the servers. The stored spec gets a lower count, and their indexes in skipIndexes. " +
			"An adopted server is only forgotten."},
		func(request *client.PlanRequest, names []string) error {
			request.Remove = names
			return nil
		})
}

func replaceCommand() *cobra.Command {
	return changeCommand(&cobra.Command{Use: "replace NODE...", Short: "Give nodes new servers", Args: cobra.MinimumNArgs(1),
		Long: "Give nodes new servers, in batches. Each keeps its name, ports, addresses, floating IP, volumes and etcd index.\n" +
			"Volumes that others attached are attached again."},
		func(request *client.PlanRequest, names []string) error {
			request.Replace = names
			return nil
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
