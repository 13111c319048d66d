// Package pki is the cluster's certificate authority, and the source of its tokens and gossip keys.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"fmt"
	"time"
)

const (
	// skew is how far behind a node's clock may be.
	skew         = 48 * time.Hour
	rootYears    = 30
	issuingYears = 10
)

// Secrets are made once for each cluster, and stored. A rotation changes the gossip keys, and may change all but the id.
type Secrets struct {
	ClusterID string  `json:"clusterID"`
	Root      KeyPair `json:"root"`
	Issuer    KeyPair `json:"issuer"`
	TokenKey  []byte  `json:"tokenKey"`
	// GossipKeys has the key to encrypt with first.
	GossipKeys [][]byte `json:"gossipKeys"`
	Rotation   Rotation `json:"rotation,omitzero"`
	// Bridges certify each root under the one before it, the newest first. Whoever still trusts an earlier root gets in by them.
	Bridges [][]byte `json:"bridges,omitempty"`
	// Tokens are those of an earlier TokenKey that were still needed when it changed, by identity.
	Tokens map[string]string `json:"tokens,omitempty"`
}

// KeyPair is a certificate and its PKCS #8 key, in DER.
type KeyPair struct {
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

type signer struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func random(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func newGossipKey() []byte { return random(32) }

// NewSecrets makes the id and the keys of a new cluster.
func NewSecrets(now time.Time) (s Secrets, err error) {
	s = Secrets{ClusterID: hex.EncodeToString(random(8)), TokenKey: random(32), GossipKeys: [][]byte{newGossipKey()}}
	s.Root, err = newPair(s.authority("root", rootYears, now), nil)
	if err == nil {
		s.Issuer, err = s.newIssuer(now)
	}
	return s, err
}

func (s Secrets) authority(name string, years int, now time.Time) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: "muster " + s.ClusterID + " " + name},
		NotBefore: now.Add(-skew), NotAfter: now.AddDate(years, 0, 0), IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
}

func (s Secrets) newIssuer(now time.Time) (KeyPair, error) {
	root, err := s.Root.parse()
	if err != nil {
		return KeyPair{}, err
	}
	return newPair(s.authority("issuer", issuingYears, now), &root)
}

// newPair makes a P-256 key, which the oldest curl on a node can verify. With no parent it signs itself.
func newPair(template *x509.Certificate, parent *signer) (pair KeyPair, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pair, err
	}
	if parent == nil {
		parent = &signer{template, key}
	}
	pair.Certificate, err = parent.sign(template, key.Public())
	if err != nil {
		return pair, err
	}
	pair.Key, err = x509.MarshalPKCS8PrivateKey(key)
	return pair, err
}

func (s signer) sign(template *x509.Certificate, key crypto.PublicKey) ([]byte, error) {
	return x509.CreateCertificate(rand.Reader, template, s.certificate, key, s.key)
}

func (p KeyPair) parse() (signer, error) {
	certificate, err := x509.ParseCertificate(p.Certificate)
	if err != nil {
		return signer{}, err
	}
	parsed, err := x509.ParsePKCS8PrivateKey(p.Key)
	key, ok := parsed.(*ecdsa.PrivateKey)
	if err == nil && !ok {
		err = fmt.Errorf("the key of %s is a %T", certificate.Subject, parsed)
	}
	return signer{certificate, key}, err
}
