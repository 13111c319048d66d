package uplinks

import (
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/netip"
	"time"

	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

// stranger is the answer to all that is not the present generation of a node. It tells a guesser nothing.
var stranger = &wire.Refusal{Cause: wire.CauseTokenInvalid,
	Message: "the coordinator does not know this node: it was removed or replaced, or its token is wrong; " +
		"if muster made this server, delete it, and if it was adopted, stop its agent"}

// Enrol trades a token for a certificate chain. The key is on disk before it is certified. A refusal is a *wire.Refusal.
func (m *Manager) Enrol(e wire.Enrolment, from netip.Addr) ([][]byte, error) {
	if len(e.PublicKey) != ed25519.PublicKeySize || !m.state.CA.ValidToken(e.Identity, e.Token) {
		return nil, stranger
	}
	var serves bool
	var refused *roster.Refused
	err := m.state.Update(func(tx *state.Tx) error {
		n := tx.Roster.Current(e.Identity)
		switch {
		case tx.AwaitsCloud():
			return state.ErrCloudUnread
		case n == nil || !tx.Desired.Live():
			return stranger
		}
		serves = n.Traits().ServesConfigs
		refused = n.Enrol(roster.Claim{
			Key:         e.PublicKey,
			From:        from,
			FromNode:    tx.Roster.Holder(from, n),
			Servers:     e.Servers,
			NeedsServer: tx.Desired.Spec().Provider.OpenStack != nil,
		}, time.Now())
		if refused != nil {
			return refused.Refusal
		}
		return nil
	})
	if refused != nil {
		m.recordRefusal(e.Identity, *refused)
	}
	if err != nil {
		return nil, err
	}
	slog.Info("enrolled", "node", e.Node, "generation", e.Generation)
	return m.state.CA.NodeChain(e.Identity, e.PublicKey, serves, m.state.Period())
}

// Refused records why an admitted node was not given an uplink.
func (m *Manager) Refused(id wire.Identity, refusal *wire.Refusal) {
	m.recordRefusal(id, roster.Refused{Refusal: refusal})
}

// recordRefusal is an observation, so that an alarm is raised on a full disk too.
func (m *Manager) recordRefusal(id wire.Identity, refused roster.Refused) {
	m.state.Observe(func(live *state.Live) {
		n := live.Roster.Current(id)
		if n == nil {
			return
		}
		if refused.Alarm != "" && n.Alarm == "" {
			n.Alarm = refused.Alarm
			live.Touch(n)
			slog.Error("alarm", "node", n.Name, "cause", n.Alarm)
			m.state.Log(n.Name, "alarm: %s", n.Alarm)
		}
		// After a caller at another server, the node's own may yet call.
		if refused.Cause != wire.CauseTokenMisplaced && (n.Refusal == nil || *n.Refusal != *refused.Refusal) {
			n.Refusal = refused.Refusal
			live.Announce()
			slog.Warn("refused a node", "node", n.Name, "cause", refused.Cause)
		}
	})
}

// Pass is what an admitted node has shown.
type Pass struct {
	wire.Identity
	term pki.Term
}

// Admit takes a chain whose key the caller has proved. It returns a *wire.Refusal unless that key is on record for
// the present generation of the node that the chain names. So a certificate that has expired lets its node in, to be renewed.
func (m *Manager) Admit(chain []*x509.Certificate) (Pass, error) {
	id, err := wire.IdentityOf(chain[0])
	if err != nil {
		return Pass{}, stranger
	}
	check := func(v *state.View) error {
		if v.AwaitsCloud() {
			return state.ErrCloudUnread
		}
		if n := v.Roster.Current(id); n == nil || !n.PublicKey.Equal(chain[0].PublicKey) {
			return stranger
		}
		return nil
	}
	err = state.Read(m.state, check)
	if errors.Is(err, stranger) {
		m.recoverKey(id, chain)
		err = state.Read(m.state, check)
	}
	return Pass{id, pki.TermOf(chain[0])}, err
}
