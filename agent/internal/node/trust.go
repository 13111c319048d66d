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

// trust is whom a node believes, at one instant.
type trust struct {
	// roots has the present one first.
	roots   []*x509.Certificate
	issuers []string
}

// trust has the roots of the keyring, or the config's while that has never been rotated.
func (n *node) trust() trust {
	var keyring wire.Keyring
	n.locked(func() { keyring = n.keyring })
	if len(keyring.Roots) == 0 {
		return trust{[]*x509.Certificate{n.config.Root}, keyring.Issuers}
	}
	roots, _ := x509.ParseCertificates(slices.Concat(keyring.Roots...)) // with none, nobody is trusted
	return trust{roots, keyring.Issuers}
}

// coordinatorRoots has the present root alone, so the holder of an earlier one is refused. Any issuer will do,
// or a node that was away during a rotation could never come back.
func (t trust) coordinatorRoots() *x509.CertPool {
	pool := x509.NewCertPool()
	if len(t.roots) > 0 {
		pool.AddCert(t.roots[0])
	}
	return pool
}

// peerRoots verifies other nodes, whose issuer must be one that the coordinator still names.
func (n *node) peerRoots() *x509.CertPool {
	pool, t := x509.NewCertPool(), n.trust()
	for _, root := range t.roots {
		pool.AddCertWithConstraint(root, func(chain []*x509.Certificate) error {
			if len(chain) < 2 || !slices.Contains(t.issuers, wire.Fingerprint(chain[1].Raw)) {
				return errors.New("its issuer is not one of the cluster's present ones")
			}
			return nil
		})
	}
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
		unsaved := n.dir.Save(keyringFile, keyring)
		failure = errors.Join(failure, unsaved, n.gossip.SetKeys(keyring.Gossip))
		n.locked(func() { n.keyring, n.keyringUnsaved = *keyring, unsaved != nil })
	}
	if failure != nil {
		slog.Error("cannot record the node's keys", "error", failure)
	}
}
