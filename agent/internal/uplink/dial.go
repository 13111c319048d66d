// Package uplink is the agent's side of its talk with the coordinator.
package uplink

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"github.com/muster/muster/internal/dial"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/wire"
)

// attemptTimeout bounds an enrolment, and the opening of an uplink.
const attemptTimeout = 30 * time.Second

// Dialer reaches the coordinator, and trusts nothing but the cluster's root.
type Dialer struct {
	Roots func() *x509.CertPool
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
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: d.Roots(), ServerName: wire.CoordinatorName, Certificates: certificates}
}

// ask gives use a client of each address that answers, for one request, until it succeeds. It returns that address, or else the
// failure that says the most, with its address.
func (d Dialer) ask(ctx context.Context, addresses []string, use func(string, *http.Client) error, certificates ...tls.Certificate) (address string, err error) {
	dialer := tls.Dialer{NetDialer: d.netDialer(), Config: d.tlsConfig(certificates...)}
	connect := func(ctx context.Context, address string) (net.Conn, error) {
		return dialer.DialContext(ctx, "tcp", address)
	}
	note := func(at string, failure error) {
		if err == nil || weight(failure) > weight(err) {
			address, err = at, failure
		}
	}
	for left := slices.Clone(addresses); len(left) > 0; {
		conn, index, failures := dial.First(ctx, left, connect)
		if conn == nil {
			for i, failure := range failures {
				note(left[i], failure)
			}
			break
		}
		opened := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
		failure := use(left[index], &http.Client{Transport: &http.Transport{DialTLSContext: opened, DisableKeepAlives: true}})
		if failure == nil {
			return left[index], nil
		}
		conn.Close()
		note(left[index], failure)
		left = slices.Delete(left, index, index+1)
	}
	return address, err
}

// weight is lowest for silence, which is what every standby gives.
func weight(failure error) int {
	switch cause, _ := Explain("", failure); cause {
	case wire.CauseNoRoute:
		return 0
	case wire.CauseCertificate:
		return 1
	}
	return 2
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
