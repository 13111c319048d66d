package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/pkg/client"
)

func waiverFlags(command *cobra.Command, w *client.PlanRequest) {
	command.Flags().BoolVar(&w.SkipDrain, "skip-drain", false, "do not run the drain hook")
	command.Flags().BoolVar(&w.SkipMembership, "skip-membership", false, "remove or replace masters without the hooks leave and join")
}

// changeCommand makes a command that plans one change, shows it and waits for it.
func (s *session) changeCommand(command *cobra.Command, ask func(args []string) (client.PlanRequest, error)) *cobra.Command {
	var c consent
	c.changeFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		request, err := ask(args)
		if err != nil {
			return err
		}
		request.SkipDrain, request.SkipMembership = c.waivers.SkipDrain, c.waivers.SkipMembership
		p, err := s.planInTime(command.Context(), request, &c)
		if err != nil {
			return err
		}
		return s.carryOut(command.Context(), p, c)
	}
	return command
}

func (s *session) scaleCommand() *cobra.Command {
	return s.changeCommand(&cobra.Command{Use: "scale ROLE N", Short: "Change how many nodes a role has", Args: cobra.ExactArgs(2),
		Long: "Set a role's count in the stored spec. Scaling down removes the highest indexes, with their volumes and floating IPs.\n" +
			"Those take the cluster's name, typed, or --allow-delete; --yes covers only the servers."},
		func(args []string) (client.PlanRequest, error) {
			count, err := strconv.Atoi(args[1])
			if err != nil || count < 0 {
				return client.PlanRequest{}, fmt.Errorf("cannot scale to %q: give the count that the role is to have, 0 or more", args[1])
			}
			return client.PlanRequest{Scale: &client.Scale{Role: args[0], Count: count}}, nil
		})
}

func (s *session) removeCommand() *cobra.Command {
	return s.changeCommand(&cobra.Command{Use: "remove NODE...", Short: "Delete nodes, and renumber no other", Args: cobra.MinimumNArgs(1),
		Long: "Delete nodes with their volumes and floating IPs. Those take the cluster's name, typed, or --allow-delete; --yes covers\n" +
			"only the servers. The stored spec gets a lower count, and their indexes in skipIndexes. " +
			"An adopted server is only forgotten."},
		func(names []string) (client.PlanRequest, error) { return client.PlanRequest{Remove: names}, nil })
}

func (s *session) replaceCommand() *cobra.Command {
	return s.changeCommand(&cobra.Command{Use: "replace NODE...", Short: "Give nodes new servers", Args: cobra.MinimumNArgs(1),
		Long: "Give nodes new servers, in batches. Each keeps its name, ports, addresses, floating IP, data volume and etcd index.\n" +
			"Volumes that others attached are attached again."},
		func(names []string) (client.PlanRequest, error) { return client.PlanRequest{Replace: names}, nil })
}

func (s *session) rolloutCommand() *cobra.Command {
	command := &cobra.Command{Use: "rollout", Short: "Show, pause or resume the changes that reach nodes in batches", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	add := func(use, short string, do func(*cobra.Command) (client.Rollout, error)) {
		sub := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
		format := output.Flag(sub)
		sub.RunE = func(sub *cobra.Command, _ []string) error {
			status, err := do(sub)
			if err != nil {
				return err
			}
			err = output.Print(s.out, *format, status, func(w io.Writer, status client.Rollout) {
				fmt.Fprintf(w, "%s: %s\n", status.State, program.Printable(cmp.Or(status.Message, "no node waits for a change")))
			})
			if err == nil && use == "status" && status.State == client.RolloutStopped {
				return errors.New("the rollout has stopped\n" + wayOn(status))
			}
			return err
		}
		command.AddCommand(sub)
	}
	add("status", "Say how far the rollout has come; exit with 1 if it has stopped", func(sub *cobra.Command) (client.Rollout, error) {
		status, err := api.Status.Call(sub.Context(), s.client(), api.StatusQuery{})
		return status.Rollout, err
	})
	add("pause", "Finish the present batch, and start no other until resume", func(sub *cobra.Command) (client.Rollout, error) {
		return api.PauseRollout.Call(sub.Context(), s.client(), api.None{})
	})
	add("resume", "Go on after a pause, or try again where the rollout stopped", func(sub *cobra.Command) (client.Rollout, error) {
		return api.ResumeRollout.Call(sub.Context(), s.client(), api.None{})
	})
	return command
}
