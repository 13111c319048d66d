package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	// maxShownValue has room for the longest SSH key, whose comment comes last.
	maxShownValue = 4096
	// maxListed bounds the nodes on a line, and the problems, in a plan's text. Its JSON has them all.
	maxListed = 20
)

// A plan shows these as actions of their own.
const resize, rebuild = plan.Action(plan.Resize), plan.Action(plan.Rebuild)

const skipDrainHelp = "do not run the drain hook, or wait for a load balancer's clients"

func planCommand() *cobra.Command {
	command := &cobra.Command{Use: "plan -f FILE", Short: "Show what apply would change", Args: cobra.NoArgs,
		Long: "List each resource to create (+), update or resize (~), replace or rebuild (!) or delete (-), with the reason and the fields\n" +
			"that differ. It reads the cloud afresh, so it shows changes made behind muster's back. It also lists each key and list item\n" +
			"of the stored spec that changes, the nodes, paths and units that this touches, and what is wrong with the fleet now.\n" +
			"It shows no free-form value and no file's contents, and changes nothing."}
	files, format := requireFiles(command), output.Flag(command)
	detailed := command.Flags().Bool("detailed-exitcode", false, "exit with 2 when there are changes, or something is wrong with the fleet")
	out := command.Flags().String("out", "", "save the plan in this `FILE`, for apply --plan; it holds secrets, and only you can read it")
	var request client.PlanRequest
	waiverFlags(command, &request)
	namesakeFlag(command, &request)
	command.RunE = func(command *cobra.Command, _ []string) error {
		bundle, err := files.load()
		if err != nil {
			return err
		}
		request.Bundle, request.Digest = bundle, command.Flags().Changed("out")
		if request.Digest {
			if err := checkReplaceable(*out); err != nil {
				return err
			}
		}
		p, err := program.Call(command, api.MakePlan, request)
		if err != nil {
			return files.locate(err)
		}
		p.ID = "" // two plans of the same changes print the same
		if request.Digest {
			if err := savePlan(*out, request, p); err != nil {
				return err
			}
		}
		p.Digest = ""
		if err := output.Print(command.OutOrStdout(), *format, p, describePlan); err != nil {
			return err
		}
		if *detailed && len(p.Changes)+len(p.Problems) > 0 {
			return program.Exit(2)
		}
		return nil
	}
	return command
}

func describePlan(w io.Writer, p client.Plan) {
	defer func() {
		for _, undone := range p.Undoes {
			fmt.Fprintf(w, "This undoes a command's change to the stored spec: %s.\n", undone)
		}
		for _, note := range p.Notes {
			fmt.Fprintln(w, note)
		}
		describeProblems(w, p.Problems)
	}()
	if len(p.Changes) == 0 {
		fmt.Fprintln(w, "No changes.")
		return
	}
	signs := map[plan.Action]string{plan.Create: "+", plan.Update: "~", plan.Replace: "!", plan.Delete: "-", resize: "~", rebuild: "!"}
	counts := map[plan.Action]int{}
	shown := func(value string) string { return cmp.Or(text.Line(value, maxShownValue), "(none)") }
	for _, c := range p.Changes {
		action := plan.Action(c.Action)
		counts[action]++
		fmt.Fprintf(w, "%s %s %s: %s\n", signs[action], c.Action, shown(c.String()), text.Line(c.Reason, 500))
		for _, field := range c.Fields {
			switch {
			case action == plan.Create:
				fmt.Fprintf(w, "    %s: %s\n", shown(field.Name), shown(field.To))
			case field.Replaces:
				fmt.Fprintf(w, "    %s: %s -> %s (forces replacement)\n", shown(field.Name), shown(field.From), shown(field.To))
			default:
				fmt.Fprintf(w, "    %s: %s -> %s\n", shown(field.Name), shown(field.From), shown(field.To))
			}
		}
	}
	describeImpacts(w, p.Impacts)
	var totals []string
	for _, action := range []plan.Action{plan.Create, plan.Update, resize, rebuild, plan.Replace, plan.Delete} {
		if counts[action] > 0 {
			totals = append(totals, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	fmt.Fprintf(w, "\nPlan for %s: %s.\n", p.Cluster, strings.Join(totals, ", "))
}

func describeImpacts(w io.Writer, impacts []client.Impact) {
	for _, impact := range impacts {
		nodes := text.List(impact.Nodes, maxListed)
		switch {
		case len(impact.Nodes) == 0:
			fmt.Fprintf(w, "\nRole %s, for servers that are made from now on:\n", impact.Role)
		case impact.Rollout:
			fmt.Fprintf(w, "\nRole %s, in batches on %s: %s\n", impact.Role, text.Count(len(impact.Nodes), "node"), nodes)
		default:
			fmt.Fprintf(w, "\nRole %s, at once on %s: %s\n", impact.Role, text.Count(len(impact.Nodes), "node"), nodes)
		}
		for _, path := range impact.Paths {
			fmt.Fprintf(w, "    %s: %s\n", text.Line(path.Name, maxShownValue), path.What)
		}
		for _, unit := range impact.Units {
			fmt.Fprintf(w, "    unit %s %s\n", text.Line(unit.Name, maxShownValue), unit.What)
		}
		if impact.Note != "" {
			fmt.Fprintf(w, "    %s\n", text.Line(impact.Note, maxShownValue))
		}
	}
}

func describeProblems(w io.Writer, problems []client.Problem) {
	if len(problems) == 0 {
		return
	}
	var lines []string
	for _, problem := range problems {
		lines = append(lines, text.Line(strings.TrimPrefix(problem.Node+": "+problem.Message, ": "), maxShownValue))
	}
	fmt.Fprintf(w, "\nWrong with the fleet now:\n    %s\n", strings.Join(text.Abridge(lines, maxListed), "\n    "))
}

func waiverFlags(command *cobra.Command, request *client.PlanRequest) {
	command.Flags().BoolVar(&request.SkipDrain, "skip-drain", false, skipDrainHelp)
	command.Flags().BoolVar(&request.SkipMembership, "skip-membership", false, "remove or replace masters without the hooks leave and join")
}

func namesakeFlag(command *cobra.Command, request *client.PlanRequest) {
	command.Flags().BoolVar(&request.AllowNamesake, "allow-namesake", false, "build the cluster although another state directory has made one of this name")
}
