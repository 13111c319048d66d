// Package review says what is wrong with a fleet now, for whoever reads a plan. It does no I/O.
package review

import (
	"cmp"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// Problems leaves out work that is under way. server gives the cloud's view of a node, which may be newer than the status.
// Each message has a cause without the output that follows it, as a hook or unit may have printed anything.
func Problems(status client.Status, server func(node string) provider.Server) []client.Problem {
	var problems []client.Problem
	add := func(id, message string) { problems = append(problems, client.Problem{ID: id, Message: message}) }
	if status.Work.Error != "" && !status.Work.Running {
		add("plan-failed", "the last plan failed: "+text.FirstLine(status.Work.Error))
	}
	switch r := status.Rollout; r.State {
	case client.RolloutStopped, client.RolloutWaiting, client.RolloutPaused:
		add("rollout-"+r.State, text.FirstLine(r.Message))
	}
	if status.InDoubt > 0 {
		add("unheard", "the daemon has not heard from "+text.Count(status.InDoubt, "node")+" since it started")
	}
	for _, n := range status.Nodes {
		if n.Phase != client.Deleting {
			problems = append(problems, ofNode(n, server(n.Name))...)
		}
	}
	return problems
}

func ofNode(n client.Node, server provider.Server) (problems []client.Problem) {
	add := func(id, message string) {
		problems = append(problems, client.Problem{ID: id, Node: n.Name, Message: message})
	}
	switch {
	case n.Phase == client.Stopped && n.Reason == "": // the operator wants it so
	case server.State == provider.Stopped:
		add("server-off", "its server is not running")
	case server.State == provider.Faulty:
		add("server-error", "its server is in error: "+cmp.Or(server.Fault, "the cloud gives no reason"))
	case n.Phase == client.Failed, n.Phase == client.Unreachable, n.Phase == client.Stopped:
		add(n.Phase, n.Phase+": "+text.FirstLine(n.Reason))
	}
	if n.Alarm != "" {
		add("alarm", "alarm: "+n.Alarm)
	}
	if n.Drifted() {
		next := cmp.Or(n.Drift.Message, "muster retry "+n.Name+" puts it back")
		add("drifted", "drifted: "+roster.ListDrift(n.Drift.Found, n.Drift.Count)+"; "+next)
	}
	for _, warning := range n.Warnings {
		add(warning.ID, warning.Message)
	}
	return problems
}
