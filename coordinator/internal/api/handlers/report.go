package handlers

import (
	"bytes"
	"context"
	"runtime"
	"runtime/pprof"
	"slices"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/report"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/coordinator/internal/why"
	"github.com/muster/muster/internal/version"
	"github.com/muster/muster/pkg/client"
)

// reportedStories bounds the nodes whose stories a report has.
const reportedStories = 100

func (d *Daemon) report(ctx context.Context, _ api.None) (api.ReportFiles, error) {
	now, stored := state.Read(d.State, status.Of), d.State.Desired()
	events, _ := d.events(ctx, api.EventsQuery{}) // it cannot fail
	timeline, _ := d.timeline(ctx, api.None{})
	var stacks bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a buffer cannot fail; this form has no arguments
	files, err := report.Redact(stored.Redactor(), map[string]any{
		"daemon.json":   map[string]string{"version": version.Version, "go": runtime.Version(), "architecture": runtime.GOARCH},
		"spec.json":     plan.Describe(desired.Differences(desired.State{}, stored)...),
		"status.json":   now,
		"events.json":   events,
		"timeline.json": timeline,
		"agents.json":   d.Upgrades.List(),
		"doctor.json":   d.Doctor.Examine(ctx),
		"why.json":      d.stories(now.Nodes),
	})
	if err == nil {
		files["goroutines.txt"] = stacks.String()
	}
	return files, err
}

// stories puts the nodes that are in trouble first.
func (d *Daemon) stories(nodes []client.Node) []api.Story {
	nodes = slices.Clone(nodes)
	calm := func(n client.Node) int {
		return slices.Index([]bool{n.Phase != client.Ready, n.Reason != "", true}, true)
	}
	slices.SortStableFunc(nodes, func(a, b client.Node) int { return calm(a) - calm(b) })
	var stories []api.Story
	for _, listed := range nodes[:min(len(nodes), reportedStories)] {
		if n, shown, err := status.Find(d.State, listed.Name); err == nil {
			stories = append(stories, why.Tell(&n, shown, nil))
		}
	}
	return stories
}
