// Package pki is the cluster's certificate authority, and the source of its tokens.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	"github.com/muster/muster/internal/wire"
)

const (
	// skew is how far behind a node's clock may be.
	skew         = 48 * time.Hour
	rootYears    = 30
	issuingYears = 10
)

// Secrets are made once for each cluster, and stored.
type Secrets struct {
	ClusterID string  `json:"clusterID"`
	Root      KeyPair `json:"root"`
	Issuer    KeyPair `json:"issuer"`
	TokenKey  []byte  `json:"tokenKey"`
	// GossipKeys has the key to encrypt with first.
	GossipKeys [][]byte `json:"gossipKeys"`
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

// NewSecrets founds a cluster.
func NewSecrets(now time.Time) (Secrets, error) {
	s := Secrets{ClusterID: hex.EncodeToString(random(8)), TokenKey: random(32), GossipKeys: [][]byte{random(32)}}
	authority := func(name string, years int) *x509.Certificate {
		return &x509.Certificate{Subject: pkix.Name{CommonName: "muster " + s.ClusterID + " " + name},
			NotBefore: now.Add(-skew), NotAfter: now.AddDate(years, 0, 0), IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	}
	var err error
	if s.Root, err = newPair(authority("root", rootYears), nil); err != nil {
		return s, err
	}
	root, err := s.Root.parse()
	if err != nil {
		return s, err
	}
	s.Issuer, err = newPair(authority("issuer", issuingYears), &root)
	return s, err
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
	if pair.Certificate, err = parent.sign(template, key.Public()); err != nil {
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

// Authority issues certificates and tokens. It is safe for concurrent use.
type Authority struct {
	Secrets
	// Roots holds the cluster's root alone.
	Roots  *x509.CertPool
	issuer signer
}

// Open readies stored secrets for use.
func Open(s Secrets) (*Authority, error) {
	root, err := s.Root.parse()
	if err != nil {
		return nil, fmt.Errorf("cannot read the root CA: %w", err)
	}
	a := &Authority{Secrets: s, Roots: x509.NewCertPool()}
	a.Roots.AddCert(root.certificate)
	if a.issuer, err = s.Issuer.parse(); err != nil {
		return nil, fmt.Errorf("cannot read the issuing CA: %w", err)
	}
	return a, nil
}

// RootPEM returns the certificate that nodes pin.
func (a *Authority) RootPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Root.Certificate}))
}

// Token is derived, so that a retried create carries the same user-data and no token is stored.
func (a *Authority) Token(id wire.Identity) string {
	mac := hmac.New(sha256.New, a.TokenKey)
	fmt.Fprintf(mac, "%s\x00%s", a.ClusterID, id)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// ValidToken compares in constant time.
func (a *Authority) ValidToken(id wire.Identity, token string) bool {
	return hmac.Equal([]byte(token), []byte(a.Token(id)))
}

func (a *Authority) leaf(name string, now time.Time) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-skew), NotAfter: a.issuer.certificate.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature}
}

// NodeChain certifies a node's key. Only a bootstrap node's certificate can serve, and only as the endpoint.
func (a *Authority) NodeChain(id wire.Identity, key ed25519.PublicKey, bootstrap bool, now time.Time) ([][]byte, error) {
	template := a.leaf(id.String(), now)
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if bootstrap {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		template.DNSNames = []string{wire.EndpointName}
	}
	certificate, err := a.issuer.sign(template, key)
	return [][]byte{certificate, a.Issuer.Certificate}, err
}

// ServerCertificate makes the coordinator's, for the name that agents verify and for the hosts that curl does.
func (a *Authority) ServerCertificate(hosts []string, now time.Time) (*tls.Certificate, error) {
	template := a.leaf("muster coordinator", now)
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	template.DNSNames = []string{wire.CoordinatorName}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	pair, err := newPair(template, &a.issuer)
	if err != nil {
		return nil, err
	}
	server, err := pair.parse()
	return &tls.Certificate{Certificate: [][]byte{pair.Certificate, a.Issuer.Certificate}, PrivateKey: server.key}, err
}
