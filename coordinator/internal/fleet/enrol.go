package fleet

import (
	"crypto/ed25519"
	"crypto/x509"
	"log/slog"
	"net/netip"
	"time"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// stranger is the answer to all that is not a present life of a node. It tells a guesser nothing.
var stranger = &wire.Refusal{Cause: wire.CauseTokenInvalid,
	Message: "the coordinator does not know this node: it was removed or replaced, or its token is wrong; " +
		"if muster made this server, delete it, and if it was adopted, stop its agent"}

// Enrol trades a token for a certificate chain. A refusal is a *wire.Refusal.
func (f *Fleet) Enrol(e wire.Enrolment, from netip.Addr) ([][]byte, error) {
	if len(e.PublicKey) != ed25519.PublicKeySize || !f.CA.ValidToken(e.Identity, e.Token) {
		return nil, stranger
	}
	var unsurveyed bool
	f.locked(func() { unsurveyed = f.restore.Unconfirmed && !f.surveyed })
	if unsurveyed {
		return nil, errUnsurveyed
	}
	refusal, bootstrap := stranger, false
	f.locked(func() {
		n := f.roster.Living(e.Identity)
		if n == nil || !f.desired.Live() {
			return
		}
		before, alarmed := n.Refusal, n.Alarm != ""
		claim := roster.Claim{Key: e.PublicKey, From: from, FromNode: f.roster.Holder(from, n), Servers: e.Servers,
			NeedsServer: f.desired.Spec().Provider.OpenStack != nil}
		if refusal, bootstrap = n.Enrol(claim, time.Now()), n.Kind == setting.Bootstrap; refusal == nil {
			f.touch(n)
		} else if n.Alarm != "" && !alarmed {
			slog.Error("alarm", "node", n.Name, "cause", n.Alarm)
			f.Events.Add(client.Event{Kind: events.Daemon, Node: n.Name, Message: "alarm: " + n.Alarm})
			f.touch(n)
		} else if n.Refusal != nil && (before == nil || before.Cause != n.Refusal.Cause) {
			slog.Warn("refused an enrolment", "node", n.Name, "cause", refusal.Cause)
			f.announce()
		}
	})
	if refusal != nil {
		return nil, refusal
	}
	if err := f.Save(); err != nil {
		return nil, err
	}
	slog.Info("enrolled", "node", e.Node, "generation", e.Generation)
	return f.CA.NodeChain(e.Identity, e.PublicKey, bootstrap, f.Period())
}

// Pass is what an admitted node has shown.
type Pass struct {
	wire.Identity
	term pki.Term
}

// Admit takes a chain whose key the caller has proved. It returns a *wire.Refusal unless that key is on record for
// the present life of the node that the chain names. So a certificate that has expired lets its node in, to be renewed.
func (f *Fleet) Admit(chain []*x509.Certificate) (Pass, error) {
	id, err := wire.IdentityOf(chain[0])
	if err != nil {
		return Pass{}, stranger
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.admitRestored(id, chain); err != nil {
		return Pass{}, err
	}
	if n := f.roster.Living(id); n == nil || !n.PublicKey.Equal(chain[0].PublicKey) {
		return Pass{}, stranger
	}
	return Pass{id, pki.TermOf(chain[0])}, nil
}
