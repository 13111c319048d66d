package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/pkg/client"
)

func eventsCommand() *cobra.Command {
	command := &cobra.Command{Use: "events", Short: "Show who changed what, oldest first", Args: cobra.NoArgs,
		Long: fmt.Sprintf("Show operators' commands, the daemon's decisions, changes in the cloud and changes of the nodes.\n"+
			"The newest %d of each kind are kept. As JSON, each event is one line.", events.Kept)}
	format := output.Flag(command)
	follow := command.Flags().Bool("follow", false, "keep showing new events")
	var query api.EventsQuery
	command.Flags().StringVar(&query.Node, "node", "", "show only this node's")
	command.Flags().IntVarP(&query.Last, "last", "n", 0, "start with only so many of the newest (default: all)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		err := showEvents(command, query, *format, *follow)
		if *follow && errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	return command
}

func showEvents(command *cobra.Command, query api.EventsQuery, format output.Format, follow bool) error {
	daemon := program.Client(command)
	found, err := api.Events.Call(command.Context(), daemon, query)
	for err == nil {
		for _, e := range found {
			if err := printEvent(command, e, format); err != nil {
				return err
			}
			query.After = e.Sequence
		}
		if !follow {
			return nil
		}
		query.Last, query.Wait = 0, true
		found, err = callAcrossRestart(command.Context(), daemon, api.Events, query)
	}
	return err
}

func printEvent(command *cobra.Command, e client.Event, format output.Format) error {
	if format == output.JSON {
		return json.NewEncoder(command.OutOrStdout()).Encode(e)
	}
	lines := strings.ReplaceAll(strings.TrimSpace(e.Message+"\n"+e.Output), "\n", "\n    | ")
	return printf(command, "%s  %-7s  %s\n", e.Time.Local().Format(time.DateTime), e.Kind, strings.TrimSpace(cmp.Or(e.User, e.Node)+" "+lines))
}
