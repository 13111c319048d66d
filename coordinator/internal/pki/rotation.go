package pki

import (
	"encoding/hex"
	"time"

	"github.com/muster/muster/internal/wire"
)

// Stage is how far a rotation has come. Nodes that are one stage apart still understand each other.
type Stage string

// The stages, in order.
const (
	// Spread gives every node the new gossip key to read with, and a certificate from the new issuer.
	Spread Stage = "spread"
	// Switch has them write with the new key.
	Switch Stage = "switch"
	// Rest has neither the old key nor the old issuer.
	Rest Stage = ""
)

// Rotation is how far the latest rotation of the keys has come.
type Rotation struct {
	Stage Stage `json:"stage,omitempty"`
	// FormerIssuer is the fingerprint of an issuer that is still trusted.
	FormerIssuer string `json:"formerIssuer,omitempty"`
	// FormerRoot is that issuer's root, if it is not the present one.
	FormerRoot []byte `json:"formerRoot,omitempty"`
	// Departed is a digest of the nodes that had left when the newest gossip key was made.
	Departed uint64 `json:"departed,string,omitempty"`
	// Restored marks the secrets of a backup, which nodes that have left since then know.
	Restored bool `json:"restored,omitempty"`
}

// Reason is why a rotation begins.
type Reason string

// The reasons. Only a departure leaves the issuer as it is, and only NewRoot changes the root.
const (
	Asked     Reason = "muster rotate asked for it"
	NewRoot   Reason = "muster rotate --root asked for it"
	Departure Reason = "a node has left"
	Restore   Reason = "the keys come from a backup"
	Age       Reason = "the issuing CA is in its last year, or not valid yet"
)

// Overdue returns why a rotation should begin unasked, or nothing.
func (a *Authority) Overdue(departed uint64, now time.Time) Reason {
	switch s := a.inUse.Load(); {
	case s.Rotation.Restored:
		return Restore
	case now.Before(s.issuer.certificate.NotBefore) || now.AddDate(1, 0, 0).After(s.issuer.certificate.NotAfter):
		return Age
	case s.Rotation.Departed != departed:
		return Departure
	}
	return ""
}

// Begin returns secrets at rest as they are in the first stage of a rotation.
func (s Secrets) Begin(reason Reason, departed uint64, now time.Time) (_ Secrets, err error) {
	s.GossipKeys, s.Rotation = [][]byte{s.GossipKeys[0], newGossipKey()}, Rotation{Stage: Spread, Departed: departed}
	if reason == NewRoot {
		s, err = s.withNewRoot(now)
	}
	if reason != Departure && err == nil {
		s.Rotation.FormerIssuer = wire.Fingerprint(s.Issuer.Certificate)
		s.Issuer, err = s.newIssuer(now)
	}
	return s, err
}

// keptBridges is how many rotations of the root a node can miss. Each lengthens every handshake.
const keptBridges = 8

// withNewRoot also changes the key of the tokens, so that nothing in an earlier backup lets anyone in.
func (s Secrets) withNewRoot(now time.Time) (Secrets, error) {
	former, err := s.Root.parse()
	if err != nil {
		return s, err
	}
	// A name of its own keeps a client from taking it for an earlier root.
	template := s.authority("root "+hex.EncodeToString(random(4)), rootYears, now)
	s.Root, err = newPair(template, nil)
	if err != nil {
		return s, err
	}
	root, err := s.Root.parse()
	if err != nil {
		return s, err
	}
	bridge, err := former.sign(template, root.key.Public())
	s.Bridges = append([][]byte{bridge}, s.Bridges[:min(len(s.Bridges), keptBridges-1)]...)
	s.Rotation.FormerRoot = former.certificate.Raw
	s.TokenKey, s.Tokens = random(32), nil
	return s, err
}

// RootID identifies the present root.
func (s Secrets) RootID() string { return wire.Fingerprint(s.Root.Certificate) }

// Advance returns the secrets at the next stage.
func (s Secrets) Advance() Secrets {
	if s.Rotation.Stage == Spread {
		s.GossipKeys, s.Rotation.Stage = [][]byte{s.GossipKeys[1], s.GossipKeys[0]}, Switch
	} else {
		s.GossipKeys, s.Rotation.Stage = s.GossipKeys[:1], Rest
		s.Rotation.FormerIssuer, s.Rotation.FormerRoot = "", nil
	}
	return s
}

// Keyring returns what the nodes are to hold.
func (s Secrets) Keyring() wire.Keyring {
	keyring := wire.Keyring{Gossip: s.GossipKeys, Issuers: []string{wire.Fingerprint(s.Issuer.Certificate)}}
	if former := s.Rotation.FormerIssuer; former != "" {
		keyring.Issuers = append(keyring.Issuers, former)
	}
	if len(s.Bridges) > 0 {
		keyring.Roots = [][]byte{s.Root.Certificate}
	}
	if former := s.Rotation.FormerRoot; former != nil {
		keyring.Roots = append(keyring.Roots, former)
	}
	return keyring
}
