package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	// settleTime is how long nodes may all be ready or stuck before apply gives up: a unit often recovers in seconds.
	settleTime = 15 * time.Second
	// daemonPatience is how long a restart of the daemon may take.
	daemonPatience = 20 * time.Second
)

// follow calls see with each new status until that returns true. It rides out a restart of the daemon.
func (s *session) follow(ctx context.Context, see func(client.Status) bool) error {
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: 2 * time.Second}
	var version uint64
	var answered time.Time
	for {
		status, err := api.Status.Call(ctx, s.client(), api.StatusQuery{Seen: version})
		pause := api.PollInterval(len(status.Nodes))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && time.Since(answered) > daemonPatience:
			return err
		case err != nil:
			version, pause = 0, backoff.Next()
		case see(status):
			return nil
		default:
			version, answered = status.Version, time.Now()
			backoff.Reset()
		}
		if err := retry.Sleep(ctx, pause, nil); err != nil {
			return ctx.Err()
		}
	}
}

// outlook is whether waiting can still help.
type outlook int

const (
	underWay outlook = iota
	// stuck means that each node is ready, or will not be without help.
	stuck
	finished
)

func assess(status client.Status, noWait bool) outlook {
	if status.Work.Running || (status.InDoubt > 0 && !noWait) {
		return underWay
	}
	result := finished
	if r := status.Rollout; r.Servers > 0 || (!noWait && r.Left+len(r.Batch) > 0) {
		if r.State == client.RolloutRunning {
			return underWay
		}
		result = stuck
	}
	for _, n := range status.Nodes {
		switch {
		case noWait || n.Phase == client.Ready:
		case n.Adopted && n.Phase == client.Planned: // it joins when the operator gets to it
		case n.Phase == client.Booting || n.Phase == client.Configuring:
			return underWay
		default:
			result = stuck
		}
	}
	return result
}

// halted reports whether nodes wait for a rollout that only the operator can move on.
func halted(status client.Status) bool {
	r := status.Rollout
	return !status.Work.Running && (r.State == client.RolloutStopped || (r.State == client.RolloutPaused && r.Left > 0))
}

// await shows progress until the approved revision is done, and names each node that is not ready.
func (s *session) await(ctx context.Context, revision int, p client.Plan, c consent) error {
	started := time.Now()
	waiting, cancel := context.WithTimeout(ctx, c.timeLeft())
	defer cancel()
	display := newDisplay(s.err)
	var last client.Status
	lastMoved := started
	err := s.follow(waiting, func(status client.Status) bool {
		last = status
		display.show(status, time.Since(started))
		outlook := assess(status, c.noWait)
		if outlook == underWay {
			lastMoved = time.Now()
		}
		// Once the cloud has failed, other nodes may wait in vain for what it did not make.
		failed := !status.Work.Running && status.Work.Error != ""
		failed = failed || (outlook != finished && halted(status))
		return status.Revision != revision || failed || outlook == finished || time.Since(lastMoved) > settleTime
	})
	display.clear()

	const carriesOn = "the daemon carries on; follow it with muster nodes --watch"
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted: " + carriesOn)
	case waiting.Err() != nil:
		return fmt.Errorf("not done after %s: %s%s", c.timeout, carriesOn, stragglers(last))
	case err != nil:
		return fmt.Errorf("%w; it will carry on with the plan", err)
	case last.Revision != revision:
		return errors.New("another apply or destroy has taken this one's place")
	case last.Work.Error != "":
		return fmt.Errorf("the plan was not carried out in full; mend the cause and run it again:\n  %s%s",
			strings.ReplaceAll(last.Work.Error, "\n", "\n  "), stragglers(last))
	case assess(last, c.noWait) != finished && last.Rollout.State == client.RolloutStopped:
		return fmt.Errorf("%s\n%s", last.Rollout.Message, wayOn(last.Rollout))
	case assess(last, c.noWait) != finished && last.Rollout.Left > 0:
		return errors.New(last.Rollout.Message + stragglers(last))
	case assess(last, c.noWait) != finished:
		return errors.New("the cluster is not ready" + stragglers(last))
	}
	// Calling off a replacement leaves the revision as it is.
	doomed := map[string]bool{}
	for _, change := range p.Destructive() {
		doomed[change.ID] = change.Kind == plan.Server
	}
	for _, n := range last.Nodes {
		if doomed[n.ServerID] {
			return fmt.Errorf("another apply has taken this one's place, and %s keeps its server", n.Name)
		}
	}
	_, err = fmt.Fprintf(s.out, "Done in %s: %s.\n", time.Since(started).Round(10*time.Millisecond), tally(last))
	return err
}

// stragglers names each node that is not ready, and why.
func stragglers(status client.Status) string {
	var lines []string
	for _, n := range status.Nodes {
		if n.Phase != client.Ready {
			lines = append(lines, "  "+describeNode(n))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("\n%d of %s not ready; muster why NODE tells more:\n%s", len(lines), text.Count(len(status.Nodes), "node"), strings.Join(lines, "\n"))
}
