package uplinks

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"fmt"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

// news is a summary that came on an uplink: the node's own, or one that a witness relays.
type news struct {
	wire.Member
	// relayed summaries of a dismissed witness are still taken. They are signed, so they need no one's word.
	relayed bool
	// verified is nil unless the summary is newer than the one held, and its node has signed it.
	verified *wire.Summary
}

// Receive takes in one message. What does not verify is dropped.
func (u *Uplink) Receive(up wire.Up) error {
	if len(up.Heard) > wire.MaxHeard {
		return fmt.Errorf("a message tells of more than %d members, the limit", wire.MaxHeard)
	}
	if up.Report != nil {
		up.Report = new(roster.CleanReport(roster.HideIn(*up.Report, u.manager.state.Templates().Hide)))
		if up.Report.Levels.Agent < wire.Level { // its status will depend on what the configs need of an agent
			u.manager.state.Templates().ParseConfigs()
		}
	}
	summaries := u.verify(up)
	u.manager.state.Observe(func(live *state.Live) {
		l, n := u.link, u.link.Node
		if !live.IsOpen(l) {
			return
		}
		l.Heard = time.Now()
		l.KeyringID = cmp.Or(up.KeyringID, l.KeyringID)
		n.Spoke(l.Heard)
		if l.Greeted() {
			up.Hello = nil // only the first counts
		} else if up.Hello != nil {
			u.greet(up)
		}
		if up.Report != nil {
			if up.Report.Setup != n.Report.Setup {
				l.Refresh() // it may have a permit to come
			}
			if l.Invitation != nil && l.Invitation.ID != up.Report.Setup.Invitation {
				l.Invitation = nil
			}
			n.TakeReport(*up.Report, l.Heard)
			live.Touch(n)
		}
		l.Deliver(up.Replies)
		for _, summary := range summaries {
			u.hear(live, summary)
		}
		live.Received(state.Message{Up: up, Link: l})
		if up.Rebooting {
			n.RebootBegan = l.Heard
			live.Touch(n)
			live.HangUp(n)
		}
	})
	return nil
}

func (u *Uplink) greet(up wire.Up) {
	u.link.Hello = up.Hello
	u.link.AssignmentID = up.Hello.AssignmentID
	u.hostsID = up.Hello.HostsID
	u.keyringID = up.KeyringID
	u.incomplete = up.Hello.Incomplete
	u.link.Refresh()
}

// verify checks the signatures of a message's summaries, outside the lock. A generation's key never changes once it has one.
func (u *Uplink) verify(up wire.Up) (all []news) {
	s := u.manager.state
	if up.Summary != nil {
		all = append(all, news{Member: wire.Member{Peer: wire.Peer{Identity: u.link.Identity}, Summary: up.Summary, Alive: true}})
	}
	if len(up.Heard) > 0 && state.Read(s, func(*state.View) bool { return u.link.Witness || u.link.Dismissed }) {
		for _, member := range up.Heard {
			all = append(all, news{Member: member, relayed: true})
		}
	}
	for i, member := range all {
		summary, err := wire.ParseSummary(member.Summary)
		if err != nil {
			continue
		}
		key := state.Read(s, func(v *state.View) ed25519.PublicKey {
			if n := v.Roster.Current(member.Identity); n != nil && summary.Sequence > n.Summary.Sequence {
				return n.PublicKey
			}
			return nil
		})
		if key != nil && wire.VerifySummary(member.Summary, s.CA.ClusterID, member.Identity, key) {
			all[i].verified = &summary
		}
	}
	return all
}

func (u *Uplink) hear(live *state.Live, summary news) {
	n := live.Roster.Current(summary.Identity)
	if n == nil {
		return
	}
	changed := summary.verified != nil && n.TakeSummary(summary.Summary, *summary.verified, summary.Alive, time.Now())
	believed := summary.Alive && (!summary.relayed || u.link.Witness)
	if believed && n.Reported() && bytes.Equal(summary.Summary, n.Signed) {
		changed = live.Roster.ConfirmSummary(n, u.link.Identity.Node, time.Now()) || changed
	}
	if !changed {
		return
	}
	if n.TakeAddresses() {
		live.Readdressed(n)
	}
	live.Touch(n)
}
