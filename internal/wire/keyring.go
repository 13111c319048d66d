package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
)

// Keyring is what a node shares with the others. It is no part of the assignment, so a rotation disturbs no step.
type Keyring struct {
	// Gossip has the key to encrypt with first.
	Gossip [][]byte `json:"gossip"`
	// Issuers has the Fingerprint of each CA whose certificates other nodes may show.
	Issuers []string `json:"issuers"`
	// Roots take the place of the AgentConfig's, once that has been rotated. They are in DER. The coordinator is held to the
	// first alone, and other nodes may have any.
	Roots [][]byte `json:"roots,omitempty"`
}

// ID identifies the contents. It is 0 for none.
func (k Keyring) ID() uint64 {
	if len(k.Gossip) == 0 {
		return 0
	}
	contents := fmt.Appendf(nil, "%x %s", k.Gossip, k.Issuers)
	sum := sha256.Sum256(slices.Concat(contents, slices.Concat(k.Roots...)))
	return binary.BigEndian.Uint64(sum[:])
}

// IDWithoutRoots is the ID that an agent reports if it is too old to know of Roots, or could not store them.
func (k Keyring) IDWithoutRoots() uint64 {
	k.Roots = nil
	return k.ID()
}

// Fingerprint returns the SHA-256 of a certificate in DER, in hex.
func Fingerprint(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}
