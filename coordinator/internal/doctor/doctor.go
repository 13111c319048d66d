// Package doctor judges what the daemon has measured. It does no I/O.
package doctor

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// The results of a check. Only Fail makes muster doctor exit with 1.
const (
	OK   = "ok"
	Skip = "skip"
	Warn = "warn"
	Fail = "fail"
)

func found(check, result, message, fix string) api.Check {
	return api.Check{Check: check, Result: result, Message: message, Fix: fix}
}

// Outcome fails with err, or else passes with the message passed.
func Outcome(check string, err error, passed, fix string) api.Check {
	if err != nil {
		return found(check, Fail, err.Error(), fix)
	}
	return found(check, OK, passed, "")
}

// Skipped says why a check could not run.
func Skipped(check, why string) api.Check { return found(check, Skip, why, "") }

func list(names []string) string { return text.List(names, 8) }

// etcd complains of a second between its members, and tokens and new certificates go wrong at minutes.
const (
	notableSkew = 2 * time.Second
	harmfulSkew = time.Minute
)

// Reading is another machine's clock, as it was at some instant from Asked to Answered by the coordinator's.
type Reading struct {
	Name            string
	Asked, Answered time.Time
	Time            time.Time
	// Err is why there is no Time.
	Err error
}

// skew returns the least by which the clock is ahead, so a slow answer, or one in whole seconds, is never taken for a wrong one.
func (r Reading) skew() time.Duration {
	if ahead := r.Time.Sub(r.Answered); ahead > 0 {
		return ahead
	}
	return min(0, r.Time.Add(time.Second).Sub(r.Asked))
}

// Clocks compares readings with the coordinator's clock. whose names those machines, for the fix.
func Clocks(check, whose string, readings []Reading) api.Check {
	readings = slices.Clone(readings)
	slices.SortFunc(readings, func(a, b Reading) int {
		return cmp.Or(cmp.Compare(b.skew().Abs(), a.skew().Abs()), cmp.Compare(a.Name, b.Name))
	})
	var off, silent []string
	result := Warn
	for _, r := range readings {
		switch skew := r.skew(); {
		case r.Err != nil:
			silent = append(silent, fmt.Sprintf("%s (%v)", r.Name, r.Err))
		case skew.Abs() > notableSkew:
			off = append(off, fmt.Sprintf("%s is %s %s", r.Name, skew.Abs().Round(time.Second), map[bool]string{true: "ahead", false: "behind"}[skew > 0]))
			if skew.Abs() > harmfulSkew {
				result = Fail
			}
		}
	}
	switch {
	case len(readings) == 0:
		return Skipped(check, "there is no clock to ask")
	case len(off) == len(readings):
		return found(check, result, list(off), "see that this machine keeps time by NTP (chronyc tracking); if it does, have "+whose+" do so")
	case len(off) > 0:
		return found(check, result, list(off), "see that "+whose+" keep time by NTP (chronyc tracking)")
	case len(silent) > 0:
		return found(check, Warn, "no time came from "+list(silent), "mend that cause, and run muster doctor again")
	}
	return Outcome(check, nil, fmt.Sprintf("%s within %s of this machine's", text.Count(len(readings), "clock"), notableSkew), "")
}

const (
	day = 24 * time.Hour
	// Nothing renews a CA, so the warning leaves time to move to another cluster.
	warnBefore, failBefore = 365 * day, 30 * day
)

// Certificates checks the cluster's CAs, in DER. The daemon renews every certificate but the root.
func Certificates(now time.Time, authorities ...[]byte) api.Check {
	const check = "certificates"
	var first *x509.Certificate
	for _, der := range authorities {
		c, err := x509.ParseCertificate(der)
		if err != nil {
			return found(check, Fail, "cannot read a CA: "+err.Error(), "restore a backup")
		} else if now.Before(c.NotBefore) {
			return found(check, Fail, fmt.Sprintf("%q is not valid before %s", c.Subject.CommonName, c.NotBefore.Format(time.DateOnly)), "set this machine's clock")
		} else if first == nil || c.NotAfter.Before(first.NotAfter) {
			first = c
		}
	}
	f := Outcome(check, nil, fmt.Sprintf("%q is the first CA to end, on %s", first.Subject.CommonName, first.NotAfter.Format(time.DateOnly)), "")
	if left := first.NotAfter.Sub(now); left < warnBefore {
		f.Result, f.Fix = Warn, "check this machine's clock; muster rotate renews the issuer, but cannot renew the root, which takes a cluster with a new state directory"
		if left < failBefore {
			f.Result = Fail
		}
	}
	return f
}

// Reach is how the nodes are heard.
type Reach struct {
	Connected int
	// OnlyGossip are alive to their peers, and have no uplink. OnlyUplink are the reverse. Unreachable have neither.
	OnlyGossip, OnlyUplink, Unreachable []string
	// Attempts are those of the connected nodes that were asked to try the coordinator's address.
	Attempts []Attempt
}

// Attempt is how a node's call to the coordinator's address went. Failure is empty if it got through.
type Attempt struct{ Node, Failure string }

// Port judges the coordinator's port, given how a call from this machine to its address went.
// An open uplink is no proof, as it may be to an earlier address. Nor is a failed call, as NAT may not lead back in.
func Port(address string, call error, reach Reach) api.Check {
	const check = "port"
	open := "let the nodes through to " + address + " in this machine's firewall and on the way there"
	mend := "check coordinator.address and coordinator.listen, and " + open
	var cutOff []string
	var failure string
	for _, attempt := range reach.Attempts {
		if attempt.Failure != "" {
			cutOff, failure = append(cutOff, attempt.Node), attempt.Failure
		}
	}
	switch {
	case len(cutOff) > 0:
		return found(check, Fail, fmt.Sprintf("%s does not lead to this daemon from %s: %s", address, list(cutOff), failure), mend)
	case len(reach.OnlyGossip) > 0:
		return found(check, Fail, fmt.Sprintf("alive to their peers, and not connected to %s: %s", address, list(reach.OnlyGossip)), open)
	case call != nil && reach.Connected == 0:
		return found(check, Fail, fmt.Sprintf("%s does not lead to this daemon: %v", address, call), mend)
	case call != nil && len(reach.Attempts) == 0:
		message := fmt.Sprintf("%s does not lead to this daemon from its own machine, and no node's agent could try it: %v", address, call)
		return found(check, Warn, message, "run muster upgrade, and then muster doctor again; or "+mend)
	case len(reach.Unreachable) > 0 && reach.Connected == 0:
		return found(check, Fail, "no node is connected to "+address, open)
	case len(reach.Unreachable) > 0:
		return found(check, Warn, "unreachable: "+list(reach.Unreachable), "muster why NODE tells whether its server runs; if it does, "+open)
	}
	return Outcome(check, nil, fmt.Sprintf("%s leads to this daemon, with %s connected", address, text.Count(reach.Connected, "node")), "")
}

// Gossip judges the port that nodes use among themselves.
func Gossip(port int, reach Reach) api.Check {
	const check = "gossip"
	switch {
	case reach.Connected < 2:
		return Skipped(check, "fewer than two nodes are connected")
	case len(reach.OnlyUplink) > 0:
		return found(check, Fail, "connected, and not heard by their peers: "+list(reach.OnlyUplink),
			fmt.Sprintf("open %[1]d/tcp and %[1]d/udp among the nodes, on the primary network", port))
	}
	return Outcome(check, nil, fmt.Sprintf("the nodes hear each other on port %d", port), "")
}

// Nodes fails if a node has failed, as it has when a unit is stopped, or a rollout has stopped at one. It warns of any other that is not ready or has a warning.
func Nodes(nodes []client.Node) api.Check {
	const check, fix = "nodes", "muster why NODE gives the cause; muster retry NODE starts a stopped unit, or runs a failed step again"
	var failed, unready, stopped, warned []string
	for _, n := range nodes {
		described := strings.TrimSuffix(n.Name+" is "+n.Phase+": "+n.Reason, ": ")
		if n.Phase == client.Failed || n.Halted {
			failed = append(failed, described)
		} else if n.Phase == client.Stopped {
			stopped = append(stopped, described)
		} else if n.Phase != client.Ready {
			unready = append(unready, described)
		} else if len(n.Warnings) > 0 {
			warned = append(warned, n.Name+": "+n.Warnings[0].Message)
		}
	}
	message := strings.Join(text.Abridge(slices.Concat(failed, unready, stopped, warned), 8), "; ")
	switch {
	case len(failed) > 0:
		return found(check, Fail, message, fix)
	case len(unready) > 0:
		return found(check, Warn, message, "muster wait returns once they are ready; muster why NODE says what holds one back")
	case len(stopped) > 0:
		return found(check, Warn, message, "muster start NODE starts one")
	case len(warned) > 0:
		return found(check, Warn, message, "muster why NODE says what to do about each warning")
	}
	return Outcome(check, nil, text.Count(len(nodes), "node")+" ready", "")
}
