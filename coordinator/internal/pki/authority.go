package pki

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/wire"
)

// Authority issues certificates and tokens. It is safe for concurrent use.
type Authority struct {
	ClusterID string
	inUse     atomic.Pointer[opened]
}

type opened struct {
	Secrets
	issuer signer
	roots  *x509.CertPool
}

// chain returns a certificate with all that leads from it to the root, and on to the earlier roots.
func (o *opened) chain(certificate []byte) [][]byte {
	return append([][]byte{certificate, o.issuer.certificate.Raw}, o.Bridges...)
}

// Open readies stored secrets for use.
func Open(s Secrets) (*Authority, error) {
	a := &Authority{ClusterID: s.ClusterID}
	return a, a.Use(s)
}

// Use takes up the same cluster's secrets at another stage of a rotation.
func (a *Authority) Use(s Secrets) error {
	root, err := s.Root.parse()
	if err != nil {
		return fmt.Errorf("cannot read the root CA: %w", err)
	}
	issuer, err := s.Issuer.parse()
	if err != nil {
		return fmt.Errorf("cannot read the issuing CA: %w", err)
	}
	if rotating := s.Rotation.Stage != Rest; len(s.GossipKeys) == 0 || rotating != (len(s.GossipKeys) == 2) {
		return errors.New("the gossip keys are damaged: restore a backup")
	}
	roots := x509.NewCertPool()
	roots.AddCert(root.certificate)
	a.inUse.Store(&opened{s, issuer, roots})
	return nil
}

// Secrets returns the secrets that are in use.
func (a *Authority) Secrets() Secrets { return a.inUse.Load().Secrets }

// Roots holds the cluster's root alone.
func (a *Authority) Roots() *x509.CertPool { return a.inUse.Load().roots }

// RootPEM returns the certificate that nodes pin.
func (s Secrets) RootPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Root.Certificate}))
}

// Token returns what a node enrols with. It is derived, so that a retried create carries the same user-data and no token is stored.
func (a *Authority) Token(id wire.Identity) string {
	s := a.inUse.Load()
	if token, found := s.Tokens[id.String()]; found {
		return token
	}
	mac := hmac.New(sha256.New, s.TokenKey)
	fmt.Fprintf(mac, "%s\x00%s", a.ClusterID, id)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// DigestKey returns the key of a plan's digest. It is derived, and no node's token can be.
func (a *Authority) DigestKey() []byte {
	mac := hmac.New(sha256.New, a.Secrets().TokenKey)
	fmt.Fprint(mac, "the digests of plans")
	return mac.Sum(nil)
}

// ValidToken reports, in constant time, whether a token is the node's.
func (a *Authority) ValidToken(id wire.Identity, token string) bool {
	return hmac.Equal([]byte(token), []byte(a.Token(id)))
}

// Period is when a certificate is issued, and how long it lasts from then.
type Period struct {
	Now      time.Time
	Lifetime time.Duration
}

func leaf(name string, p Period) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: p.Now.Add(-skew), NotAfter: p.Now.Add(p.Lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature}
}

// NodeChain certifies a node's key. The certificate can serve only if the node serves configs, and only as their endpoint.
func (a *Authority) NodeChain(id wire.Identity, key ed25519.PublicKey, servesConfigs bool, p Period) ([][]byte, error) {
	template, s := leaf(id.String(), p), a.inUse.Load()
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if servesConfigs {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		template.DNSNames = []string{wire.EndpointName}
	}
	certificate, err := s.issuer.sign(template, key)
	return s.chain(certificate), err
}

// ServerCertificate makes the coordinator's certificate, for the name that agents verify and for the hosts that curl does.
func (a *Authority) ServerCertificate(hosts []string, p Period) (*tls.Certificate, error) {
	template, s := leaf("muster coordinator", p), a.inUse.Load()
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	template.DNSNames = []string{wire.CoordinatorName}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	pair, err := newPair(template, &s.issuer)
	if err != nil {
		return nil, err
	}
	server, err := pair.parse()
	return &tls.Certificate{Certificate: s.chain(pair.Certificate), PrivateKey: server.key, Leaf: server.certificate}, err
}

// Issued reports whether a chain leads to the cluster's root, or did so when it was made.
func (a *Authority) Issued(chain []*x509.Certificate) bool {
	options := x509.VerifyOptions{Roots: a.Roots(), Intermediates: x509.NewCertPool(), CurrentTime: TermOf(chain[0]).issued,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}

// Term is what decides when a certificate is renewed.
type Term struct {
	issuer       string
	issued, ends time.Time
}

// TermOf returns a certificate's issuer and the times between which it is meant to be used.
func TermOf(c *x509.Certificate) Term {
	return Term{string(c.AuthorityKeyId), c.NotBefore.Add(skew), c.NotAfter}
}

// Due reports whether a certificate has a third of its time left, comes from an earlier issuer,
// or would last longer than it should, as after the clock was set back.
func (a *Authority) Due(t Term, p Period) bool {
	const clockStep = time.Minute
	left := t.ends.Sub(p.Now)
	return t.issuer != string(a.inUse.Load().issuer.certificate.SubjectKeyId) || left < p.Lifetime/3 || left > p.Lifetime+clockStep
}
