package fleet

import (
	"crypto"
	"crypto/ed25519"
	"log/slog"
	"time"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/cluster"
)

// stranger is the answer to all that is not a present life of a node. It tells a guesser nothing.
var stranger = &wire.Refusal{Cause: wire.CauseTokenInvalid,
	Message: "the coordinator does not know this node: it was removed or replaced, or its token is wrong; " +
		"if muster made this server, delete it, and if it was adopted, stop its agent"}

// Enrol trades a token for a certificate chain. A refusal is a *wire.Refusal, and changes nothing that is stored.
func (f *Fleet) Enrol(e wire.Enrolment) ([][]byte, error) {
	if len(e.PublicKey) != ed25519.PublicKeySize || !f.CA.ValidToken(e.Identity, e.Token) {
		return nil, stranger
	}
	refusal, bootstrap := stranger, false
	f.locked(func() {
		n := f.roster.Living(e.Identity)
		if n == nil {
			return
		}
		before := n.Refusal
		if refusal, bootstrap = n.Enrol(e.PublicKey, time.Now()), n.Kind == cluster.Bootstrap; refusal == nil {
			f.touch(n)
		} else if before == nil || *before != *refusal {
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
	return f.CA.NodeChain(e.Identity, e.PublicKey, bootstrap, time.Now())
}

// Admit returns a *wire.Refusal unless a verified certificate's identity and key are those of a node's present life.
func (f *Fleet) Admit(id wire.Identity, key crypto.PublicKey) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.admitRestored(id, key); err != nil {
		return err
	}
	if n := f.roster.Living(id); n == nil || !n.PublicKey.Equal(key) {
		return stranger
	}
	return nil
}
