// Package uplink is the agent's side of its talk with the coordinator.
package uplink

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/muster/muster/internal/wire"
)

// attemptTimeout bounds an enrolment, and the opening of an uplink.
const attemptTimeout = 30 * time.Second

// Dialer reaches the coordinator, and trusts nothing but the cluster's root.
type Dialer struct {
	Roots *x509.CertPool
	// From, if valid, is the source address.
	From netip.Addr
}

func (d Dialer) netDialer() *net.Dialer {
	dialer := &net.Dialer{Timeout: 5 * time.Second}
	if d.From.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(d.From, 0))
	}
	return dialer
}

func (d Dialer) tlsConfig(certificates ...tls.Certificate) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: d.Roots, ServerName: wire.CoordinatorName, Certificates: certificates}
}

func (d Dialer) client(certificates ...tls.Certificate) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext:       d.netDialer().DialContext,
		DisableKeepAlives: true,
		TLSClientConfig:   d.tlsConfig(certificates...),
	}}
}

// Explain says what a failure to reach the coordinator at address means. Its text does not vary between like failures.
func Explain(address string, err error) (wire.Cause, string) {
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return refusal.Cause, refusal.Message
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return wire.CauseClock, fmt.Sprintf("this node's clock is wrong: the coordinator's certificate is valid from %s to %s; set the time",
			invalid.Cert.NotBefore.Format(time.DateOnly), invalid.Cert.NotAfter.Format(time.DateOnly))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return wire.CauseCertificate, fmt.Sprintf("the server at %s is not this cluster's coordinator", address)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return wire.CauseNoRoute, fmt.Sprintf("cannot reach the coordinator at %s: %v", address, err)
}

// Try checks that this cluster's coordinator answers at an address. It goes no further than the handshake.
func (d Dialer) Try(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	dialer := tls.Dialer{NetDialer: d.netDialer(), Config: d.tlsConfig()}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close() // the handshake has shown all
	}
	return err
}
