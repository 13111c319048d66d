package ignitiontest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

// Credentials are a config server's, in PEM.
type Credentials struct{ CA, Certificate, Key string }

// NewCredentials makes a CA, and under it a certificate for these names and addresses.
func NewCredentials(hosts ...string) (Credentials, error) {
	caPublic, caKey, caErr := ed25519.GenerateKey(nil)
	public, key, err := ed25519.GenerateKey(nil)
	if err := errors.Join(caErr, err); err != nil {
		return Credentials{}, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "root-ca"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	server := &x509.Certificate{Subject: pkix.Name{CommonName: "machine-config-server"}, NotBefore: from, NotAfter: until,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			server.IPAddresses = append(server.IPAddresses, address)
		} else {
			server.DNSNames = append(server.DNSNames, host)
		}
	}
	caDER, caErr := x509.CreateCertificate(rand.Reader, ca, ca, caPublic, caKey)
	serverDER, serverErr := x509.CreateCertificate(rand.Reader, server, ca, public, caKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return Credentials{encode("CERTIFICATE", caDER), encode("CERTIFICATE", serverDER), encode("PRIVATE KEY", keyDER)},
		errors.Join(caErr, serverErr, keyErr)
}
