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
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/output"
)

func waiverFlags(command *cobra.Command, w *rollout.Waivers) {
	command.Flags().BoolVar(&w.SkipDrain, "skip-drain", false, "do not run the drain hook")
	command.Flags().BoolVar(&w.SkipMembership, "skip-membership", false, "remove or replace masters without the hooks leave and join")
}

// changeCommand makes a command that plans one change, shows it and waits for it.
func (s *session) changeCommand(command *cobra.Command, ask func(args []string) (api.PlanRequest, error)) *cobra.Command {
	var c consent
	c.changeFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		request, err := ask(args)
		if err != nil {
			return err
		}
		request.Waivers = c.waivers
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
		func(args []string) (api.PlanRequest, error) {
			count, err := strconv.Atoi(args[1])
			if err != nil || count < 0 {
				return api.PlanRequest{}, fmt.Errorf("cannot scale to %q: give the count that the role is to have, 0 or more", args[1])
			}
			return api.PlanRequest{Scale: &api.Scale{Role: args[0], Count: count}}, nil
		})
}

func (s *session) removeCommand() *cobra.Command {
	return s.changeCommand(&cobra.Command{Use: "remove NODE...", Short: "Delete nodes, and renumber no other", Args: cobra.MinimumNArgs(1),
		Long: "Delete nodes with their volumes and floating IPs. Those take the cluster's name, typed, or --allow-delete; --yes covers\n" +
			"only the servers. The stored spec gets a lower count, and their indexes in skipIndexes. " +
			"An adopted server is only forgotten."},
		func(names []string) (api.PlanRequest, error) { return api.PlanRequest{Remove: names}, nil })
}

func (s *session) replaceCommand() *cobra.Command {
	return s.changeCommand(&cobra.Command{Use: "replace NODE...", Short: "Give nodes new servers", Args: cobra.MinimumNArgs(1),
		Long: "Give nodes new servers, in batches. Each keeps its name, ports, addresses, floating IP, data volume and etcd index.\n" +
			"Volumes that others attached are attached again."},
		func(names []string) (api.PlanRequest, error) { return api.PlanRequest{Replace: names}, nil })
}

func (s *session) rolloutCommand() *cobra.Command {
	command := &cobra.Command{Use: "rollout", Short: "Show, pause or resume the changes that reach nodes in batches", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	add := func(use, short string, do func(*cobra.Command) (rollout.Status, error)) {
		sub := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
		format := output.Flag(sub)
		sub.RunE = func(sub *cobra.Command, _ []string) error {
			status, err := do(sub)
			if err != nil {
				return err
			}
			err = output.Print(s.out, *format, status, func(w io.Writer, status rollout.Status) {
				fmt.Fprintf(w, "%s: %s\n", status.State, program.Printable(cmp.Or(status.Message, "no node waits for a change")))
			})
			if err == nil && use == "status" && status.State == rollout.Stopped {
				return errors.New("the rollout has stopped\n" + wayOn(status))
			}
			return err
		}
		command.AddCommand(sub)
	}
	add("status", "Say how far the rollout has come; exit with 1 if it has stopped", func(sub *cobra.Command) (rollout.Status, error) {
		status, err := s.client().Status(sub.Context(), 0)
		return status.Rollout, err
	})
	add("pause", "Finish the present batch, and start no other until resume", func(sub *cobra.Command) (rollout.Status, error) {
		return s.client().Pause(sub.Context(), true)
	})
	add("resume", "Go on after a pause, or try again where the rollout stopped", func(sub *cobra.Command) (rollout.Status, error) {
		return s.client().Pause(sub.Context(), false)
	})
	return command
}
