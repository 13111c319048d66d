package why

import (
	"cmp"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/roster"
)

// Spans returns a node's stages so far.
func Spans(n *roster.Node, now time.Time) api.BringUp {
	b := api.BringUp{Node: n.Name, Spans: []api.Span{}}
	stages := []string{"queue", "cloud", "boot", "steps"}
	marks := []time.Time{n.Planned, n.Requested, runningSince(n), n.Enrolled, n.Ready, now}
	if n.Generation > 1 {
		marks[0] = time.Time{} // it was planned for an earlier server
	}
	for i, stage := range stages {
		start, end := marks[i], cmp.Or(marks[i+1:]...)
		if start.IsZero() {
			continue
		}
		span := api.Span{Stage: stage, Start: start, End: end}
		if stage == "steps" {
			span.Steps = firstRuns(n, end.Sub(start))
		}
		b.Spans = append(b.Spans, span)
	}
	return b
}

// runningSince allows for a fast agent, which calls before the cloud has said that its server runs.
func runningSince(n *roster.Node) time.Time {
	if n.Active.IsZero() || (!n.Enrolled.IsZero() && n.Active.After(n.Enrolled)) {
		return n.Enrolled
	}
	return n.Active
}

// firstRuns leaves out steps that ran again later. Their times are by the node's clock, so only differences count.
func firstRuns(n *roster.Node, within time.Duration) map[string]float64 {
	var first time.Time
	for _, step := range n.Report.Steps {
		if !step.Started.IsZero() && (first.IsZero() || step.Started.Before(first)) {
			first = step.Started
		}
	}
	seconds := map[string]float64{}
	for _, step := range n.Report.Steps {
		if !step.Started.IsZero() && step.Finished.After(step.Started) && step.Finished.Sub(first) <= within {
			seconds[step.Name] = step.Finished.Sub(step.Started).Seconds()
		}
	}
	return seconds
}
