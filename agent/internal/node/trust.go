package node

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"slices"

	"github.com/muster/muster/internal/wire"
)

// certificate returns the node's newest.
func (n *node) certificate() *tls.Certificate {
	n.mu.Lock()
	defer n.mu.Unlock()
	return &tls.Certificate{Certificate: n.identity.Chain, PrivateKey: n.identity.Key}
}

// peerRoots verifies other nodes, whose issuer must be one that the coordinator still names. The coordinator itself is held
// to the root alone, or a node that was away during a rotation could never come back.
func (n *node) peerRoots() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCertWithConstraint(n.config.Root, func(chain []*x509.Certificate) error {
		n.mu.Lock()
		defer n.mu.Unlock()
		if len(chain) < 2 || !slices.Contains(n.keyring.Issuers, wire.Fingerprint(chain[1].Raw)) {
			return errors.New("its issuer is not one of the cluster's present ones")
		}
		return nil
	})
	return pool
}

// takeKeys puts a new certificate and keyring to use even if the disk is full: after a restart the coordinator sends them again.
func (n *node) takeKeys(down wire.Down) {
	var failure error
	if len(down.Chain) > 0 {
		var renewed identity
		n.locked(func() { n.identity.Chain = down.Chain; renewed = n.identity })
		failure = n.dir.Save(identityFile, renewed)
	}
	if keyring := down.Keyring; keyring != nil {
		failure = errors.Join(failure, n.dir.Save(keyringFile, keyring), n.gossip.SetKeys(keyring.Gossip))
		n.locked(func() { n.keyring = *keyring })
	}
	if failure != nil {
		slog.Error("cannot record the node's keys", "error", failure)
	}
}
