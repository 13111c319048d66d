package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// Keyring is what a node shares with the others. It is no part of the assignment, so a rotation disturbs no step.
type Keyring struct {
	// Gossip has the key to encrypt with first.
	Gossip [][]byte `json:"gossip"`
	// Issuers has the Fingerprint of each CA whose certificates other nodes may show.
	Issuers []string `json:"issuers"`
}

// ID identifies the contents. It is 0 for none.
func (k Keyring) ID() uint64 {
	if len(k.Gossip) == 0 {
		return 0
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %s", k.Gossip, k.Issuers))
	return binary.BigEndian.Uint64(sum[:])
}

// Fingerprint returns the SHA-256 of a certificate in DER, in hex.
func Fingerprint(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}
