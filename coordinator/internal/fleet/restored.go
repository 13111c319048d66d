package fleet

import (
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// ErrHeld refuses a change that would rest on a backup's spec.
var ErrHeld = api.WithKind(client.ErrRestored, errors.New("the state comes from a backup, whose spec may be out of date: review muster plan -f FILE, and run muster apply first"))

// errUnsurveyed has a node try again: until the cloud has been read, a removed node looks like any other.
var errUnsurveyed = errors.New("the cloud has not been read since the restore")

// Held reports whether the state comes from a backup, and no plan has been approved since.
func (f *Fleet) Held() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.restore.Unconfirmed
}

// Recognise brings a held roster up to date with the servers that carry the cluster's mark.
func (f *Fleet) Recognise(survey provider.Survey) error {
	_, existing := survey.Resources()
	f.locked(func() {
		if !f.restore.Unconfirmed {
			return
		}
		for _, resource := range slices.Backward(existing) { // so that a later list cannot leave it out
			f.know(resource.Key, resource.ID)
		}
		for _, server := range existing {
			machine := survey.Server(server.Name)
			if server.Kind != plan.Server || server.ID != machine.ServerID {
				continue
			}
			if n := f.roster.Node(server.Name); n != nil && n.Generation < server.Generation {
				f.hangUp(n)
			}
			n := f.roster.Recognise(wire.Identity{Node: server.Name, Generation: server.Generation}, machine, time.Now())
			if n == nil {
				continue
			}
			f.Events.Add(client.Event{Kind: events.Daemon, Node: n.Name,
				Message: fmt.Sprintf("its server %s, of generation %d, is newer than the backup", server.ID, n.Generation)})
		}
		for _, n := range f.roster.Nodes() {
			machine := survey.Server(n.Name)
			switch {
			case n.Spent || n.Adopted:
			case machine.ServerID != "" && n.Server.ServerID == "": // the backup was taken while the cloud made it
				n.SetMachine(machine, time.Now())
			case machine.ServerID == "":
				f.Events.Add(client.Event{Kind: events.Daemon, Node: n.Name, Message: "its server has gone since the backup, so it stays out"})
				f.hangUp(n)
				n.Remove()
				f.touch(n)
			}
		}
		if !f.surveyed { // no node was let in so far, so silence has meant nothing
			for _, n := range f.roster.Nodes() {
				n.RestartGrace(time.Now())
			}
		}
		f.surveyed = true
		f.want(f.desired, f.templates)
		f.inferRoles(f.desired)
	})
	return f.Save()
}

// inferRoles gives each server that is newer than the backup the role that a spec would give its name, if it has none yet.
func (f *Fleet) inferRoles(state desired.State) {
	seats := sync.OnceValue(state.PossibleNodes)
	for _, n := range f.roster.Nodes() {
		if n.RoleName != "" || state.Bundle == nil {
			continue
		}
		if seat, named := seats()[n.Name]; named {
			n.RoleName, n.Kind, n.Index = seat.Role.Name, seat.Role.Kind, seat.Index
			f.touch(n)
		}
	}
}

// endHold follows the first spec that is approved after a restore.
func (f *Fleet) endHold(state desired.State, t *desired.Templates) {
	vanished := f.vanishedMasters()
	f.restore.Unconfirmed = false
	f.want(state, t)
	f.reserveSeats(vanished)
	for _, n := range f.roster.Nodes() {
		if n.UnheardSinceRestore() { // it may call an address that only this spec has the daemon listen on
			n.RestartGrace(time.Now())
		}
	}
}

// wentSinceBackup reports whether a held spec has a node that Recognise has taken out.
func (f *Fleet) wentSinceBackup(node cluster.Node) bool {
	return f.restore.Unconfirmed && f.roster.Node(node.Name) == nil && f.roster.LastGeneration(node.Name) > 0
}

// admitRestored takes the key of a node that enrolled after the backup from its certificate, if the cluster's CA signed that.
func (f *Fleet) admitRestored(id wire.Identity, chain []*x509.Certificate) error {
	if f.restore.Unconfirmed && !f.surveyed {
		return errUnsurveyed
	}
	n := f.roster.Node(id.Node)
	public, ok := chain[0].PublicKey.(ed25519.PublicKey)
	if !ok || n == nil || id.Generation > f.restore.Floor || n.PublicKey.Equal(public) || !f.CA.Issued(chain) {
		return nil
	}
	if n.Adopted && id.Generation > n.Generation { // no cloud marks it, so the spec vouches for it
		f.hangUp(n)
		f.roster.Recognise(id, n.Server, time.Now())
	}
	if f.roster.Living(id) != nil && n.PublicKey == nil {
		n.Certify(public, time.Now())
		f.touch(n)
	}
	return nil
}

// catchUp takes over the counters of a node that is astray, so that the backup's do not look like a new retry or mark.
func (l *Link) catchUp(hello *wire.Hello) {
	f, n := l.fleet, l.node
	if !n.Astray() {
		return
	}
	n.Retries, n.Marks, l.agent = max(n.Retries, hello.Retries), max(n.Marks, hello.Marks), hello.Agent
	if n.Found && hello.AssignmentID != 0 && hello.EtcdIndex >= 0 {
		f.takeEtcdIndex(n, hello.EtcdIndex)
	}
	f.touch(n)
}

// differs reports whether a node that is astray has an assignment, and one of other settings than these.
func (l *Link) differs(settings *desired.Template, index int) bool {
	if l == nil || !l.node.Astray() || l.assignmentID == 0 {
		return false
	}
	particulars := l.node.Particulars()
	particulars.Index, particulars.Agent = index, l.agent
	return l.assignmentID != settings.ID(particulars)
}

// place puts a node that is astray on its role's settings if it has them already, or has nothing to lose.
// So it does with one that kept its settings only because it had not been heard. Any other waits for a rollout to give it a turn.
func (f *Fleet) place(n *roster.Node) {
	l := f.links[n.Name]
	if f.restore.Unconfirmed || !n.Behind() || l == nil || !l.greeted {
		return
	}
	follows := !n.MayHaveServed()
	if n.Astray() {
		follows = !l.differs(n.Latest, n.Index) || (n.Reported() && !n.InService())
	}
	if follows {
		n.Follow(n.Latest)
		l.refresh()
		f.touch(n)
	}
}

func (f *Fleet) heldStatus(n *roster.Node, s client.Node) client.Node {
	if !n.Wanted() {
		s.Phase = n.HeldPhase()
	}
	switch {
	case !f.surveyed:
		s.Reason = "as the backup had it: the cloud has yet to be read"
	case !n.Wanted() && n.Found:
		s.Reason = "newer than the backup: an apply keeps it only if the file has it"
	case !n.Wanted():
		s.Reason = "the backup was removing it: an apply keeps it only if the file has it"
	case s.Phase != client.Ready:
	case n.Found:
		s.Reason = "its server is newer than the backup"
	case f.links[n.Name].differs(n.Latest, n.Index):
		s.Reason = "keeps settings that differ from the backup's"
	}
	return s
}

// Review is what a plan means for a held state, beyond what the cloud and the stored spec show.
type Review struct {
	Changes       []plan.Change
	Notes, Undoes []string
}

// Review compares a spec with what the nodes of a held state run on.
func (f *Fleet) Review(next desired.State) (Review, error) {
	t, err := desired.Compile(next, nil)
	if err != nil {
		return Review{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inferRoles(next)
	r := Review{Notes: []string{fmt.Sprintf("The state comes from a backup of %s. Until a plan is approved, muster changes nothing.",
		f.restore.Taken.UTC().Format(time.DateTime+" MST"))}}
	list := func(names []string) string { return strings.Join(text.Abridge(names, 8), ", ") }
	if names := f.restore.Interrupted; len(names) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("The backup was in the middle of changing %s. Those turns do not resume, and their hooks may have run.", list(names)))
	}
	if names := f.restore.Installing; len(names) > 0 {
		const note = "A playbook had begun on %s, and may not have finished. muster now goes by what they report."
		r.Notes = append(r.Notes, fmt.Sprintf(note, list(names)))
	}
	gone := map[string]bool{}
	for _, node := range f.desired.Nodes() {
		gone[node.Name] = f.wentSinceBackup(node)
	}
	var back []string
	for _, node := range next.Nodes() {
		change := plan.Change{Action: plan.Update, Key: plan.Key{Kind: "settings", Name: node.Name}}
		switch n := f.roster.Node(node.Name); {
		case gone[node.Name]:
			back = append(back, node.Name)
		case n != nil && f.settingsUnreported(n):
			change.Reason = "it has no uplink, so it may run on others that are newer than this file; it gets the file's once it is back"
		case f.links[node.Name].differs(t.Latest[node.Role.Name].Of(node.Adopted()), node.Index):
			change.Reason = "it runs on others, which may be newer than this file"
		}
		if change.Reason != "" {
			r.Changes = append(r.Changes, change)
		}
	}
	if len(back) > 0 {
		r.Undoes = []string{fmt.Sprintf("%s went after the backup was taken, and would be made again (skipIndexes and a lower count keep a node out)",
			list(slices.Sorted(slices.Values(back))))}
	}
	return r, nil
}
