// Package standbys says how the daemons of a cluster in etcd are, and how etcd is.
package standbys

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/gate"
	"github.com/muster/muster/coordinator/internal/shared/etcd"
	"github.com/muster/muster/internal/text"
)

// Peers is safe for concurrent use.
type Peers struct{ Etcd *etcd.Client }

// ExplainStandby says why a daemon that does not lead answers nothing.
func (p Peers) ExplainStandby(ctx context.Context) error {
	daemons, err := p.Etcd.Daemons(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("this daemon does not lead, and the nodes run on as they are: %w", err)
	case len(daemons) == 0:
		return errors.New("no daemon leads at the moment: try again, and see the daemon's log if this lasts")
	}
	return fmt.Errorf("this daemon is a standby, and %s leads or is about to: run the command there, or pass --context", daemons[0].Name)
}

// ExamineStandby has all the checks of a daemon that does not lead.
func (p Peers) ExamineStandby(ctx context.Context) []api.Check {
	return append(p.Examine(ctx, desired.State{}), doctor.Skipped("cluster", "this daemon is a standby: run muster doctor on the leader, or with --context"))
}

// Examine has the checks of etcd and of the standbys.
func (p Peers) Examine(ctx context.Context, spec desired.State) []api.Check {
	daemons, err := p.Etcd.Daemons(ctx)
	if err != nil {
		return []api.Check{doctor.Outcome("etcd", err, "", "bring back most of its members; a daemon then leads by itself")}
	}
	return []api.Check{checkEtcd(p.Etcd.Health(ctx)), checkDaemons(daemons, spec)}
}

func checkEtcd(h etcd.Health) api.Check {
	check := api.Check{Check: "etcd", Result: doctor.OK, Message: fmt.Sprintf("it uses %d MiB of a quota of %d", h.Used>>20, h.Quota>>20)}
	switch {
	case len(h.Silent) > 0:
		check.Result, check.Fix = doctor.Warn, "bring it back, before another member fails"
		check.Message = "no answer from " + strings.Join(h.Silent, ", ") + "; " + check.Message
	case h.Used > h.Quota/4*3:
		check.Result, check.Fix = doctor.Warn, "run etcdctl compact and defrag, and start etcd with --auto-compaction-retention 1h"
	}
	return check
}

func checkDaemons(daemons []etcd.Daemon, spec desired.State) api.Check {
	check := api.Check{Check: "standbys", Result: doctor.Warn, Fix: "start muster serve with the same --store on another machine"}
	if len(daemons) == 0 {
		check.Message, check.Fix = "no daemon leads", "see the daemons' logs"
		return check
	} else if len(daemons) == 1 {
		check.Message = daemons[0].Name + " leads, and has no standby"
		return check
	}
	var names, unlisted, other []string
	for _, d := range daemons[1:] {
		names = append(names, d.Name)
		if spec.Live() && spec.Spec().Coordinator.Listen == "" && len(gate.Among(spec.Spec().CoordinatorAddresses(), d.Addresses)) == 0 {
			unlisted = append(unlisted, d.Name)
		}
		if d.Version != daemons[0].Version {
			other = append(other, d.Name)
		}
	}
	check.Message = fmt.Sprintf("%s leads; standing by: %s", daemons[0].Name, text.List(names, 8))
	switch {
	case len(unlisted) > 0:
		check.Message += "; the cluster file has no address of " + text.List(unlisted, 8)
		check.Fix = "add it to coordinator.standbys and apply, or else nodes will not find it; behind NAT, set coordinator.listen"
	case len(other) > 0:
		check.Message += "; another version of muster runs on " + text.List(other, 8)
		check.Fix = "upgrade the standbys first, and then the leader"
	default:
		check.Result, check.Fix = doctor.OK, ""
	}
	return check
}
