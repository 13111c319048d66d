package pki

import (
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
	// Departed is a digest of the nodes that had left when the newest gossip key was made.
	Departed uint64 `json:"departed,string,omitempty"`
	// Restored marks the secrets of a backup, which nodes that have left since then know.
	Restored bool `json:"restored,omitempty"`
}

// Reason is why a rotation begins.
type Reason string

// The reasons. Only a departure leaves the issuer as it is.
const (
	Asked     Reason = "muster rotate asked for it"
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
	if reason != Departure {
		s.Rotation.FormerIssuer = wire.Fingerprint(s.Issuer.Certificate)
		s.Issuer, err = s.newIssuer(now)
	}
	return s, err
}

// Advance returns the secrets at the next stage.
func (s Secrets) Advance() Secrets {
	if s.Rotation.Stage == Spread {
		s.GossipKeys, s.Rotation.Stage = [][]byte{s.GossipKeys[1], s.GossipKeys[0]}, Switch
	} else {
		s.GossipKeys, s.Rotation.Stage, s.Rotation.FormerIssuer = s.GossipKeys[:1], Rest, ""
	}
	return s
}

// Keyring returns what the nodes are to hold.
func (s Secrets) Keyring() wire.Keyring {
	keyring := wire.Keyring{Gossip: s.GossipKeys, Issuers: []string{wire.Fingerprint(s.Issuer.Certificate)}}
	if former := s.Rotation.FormerIssuer; former != "" {
		keyring.Issuers = append(keyring.Issuers, former)
	}
	return keyring
}
