package fetch

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/muster/muster/internal/wire"
)

var errNotMuster = errors.New("the server is not muster's endpoint")

// tlsConfig is for one connection to host. Any URL may lead to muster's endpoint, whose certificate has a fixed name
// and the cluster's root, so the choice of what to verify waits for the certificate.
func (e *exchange) tlsConfig(host string) *tls.Config {
	var muster atomic.Bool
	return &tls.Config{
		ServerName:         host,
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, // VerifyConnection does the verifying.
		VerifyConnection: func(state tls.ConnectionState) error {
			err := e.verifyMuster(state)
			muster.Store(err == nil)
			if !errors.Is(err, errNotMuster) || e.request.onlyMuster {
				return err
			}
			return e.verifyOther(state, host)
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if muster.Load() {
				return e.Node.Certificate(), nil
			}
			return &tls.Certificate{}, nil
		},
	}
}

// verifyMuster returns errNotMuster for a server that does not even claim to be the endpoint.
func (e *exchange) verifyMuster(state tls.ConnectionState) error {
	if !e.request.config || e.Node == nil || e.Node.Roots == nil || !slices.Contains(state.PeerCertificates[0].DNSNames, wire.EndpointName) {
		return errNotMuster
	}
	return verifyChain(state, e.Node.Roots(), wire.EndpointName)
}

func (e *exchange) verifyOther(state tls.ConnectionState, host string) error {
	if first, err := url.Parse(e.source.URL); err == nil && first.Hostname() == host {
		if e.InsecureSkipVerify {
			return nil
		}
		if i := slices.IndexFunc(e.source.Aliases, func(name string) bool { return state.PeerCertificates[0].VerifyHostname(name) == nil }); i >= 0 {
			host = e.source.Aliases[i]
		}
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return err
	}
	roots.AppendCertsFromPEM(e.cas)
	return verifyChain(state, roots, host)
}

func verifyChain(state tls.ConnectionState, roots *x509.CertPool, name string) error {
	options := x509.VerifyOptions{Roots: roots, DNSName: name, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}
