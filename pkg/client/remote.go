package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/internal/dial"
)

const (
	dialTimeout = 10 * time.Second
	// A connection is given up when a ping goes unanswered, so that the next call looks for another leader.
	pingPause, pingTimeout = 2 * time.Second, 8 * time.Second
)

// NewRemote returns a client of whichever of a context's coordinators leads. It does not connect yet, and uses no proxy.
func NewRemote(c *Context) (*Client, error) {
	config, err := c.tlsConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use the context: %w", err)
	}
	var addresses []string
	for _, address := range c.Addresses {
		addresses = append(addresses, net.JoinHostPort(dial.Split(strings.TrimSpace(address), dial.APIPort)))
	}
	transport := &http.Transport{
		DialTLSContext:    func(ctx context.Context, _, _ string) (net.Conn, error) { return dialLeader(ctx, addresses, config) },
		ForceAttemptHTTP2: true,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: pingPause, PingTimeout: pingTimeout},
		IdleConnTimeout:   time.Minute,
	}
	return &Client{place: strings.Join(addresses, ", "), remote: true, http: &http.Client{Transport: transport}}, nil
}

// dialLeader finds the leader by its handshake, which a standby refuses.
func dialLeader(ctx context.Context, addresses []string, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dialer := tls.Dialer{Config: config}
	conn, _, failures := dial.First(ctx, addresses, func(ctx context.Context, address string) (net.Conn, error) {
		return dialer.DialContext(ctx, "tcp", address)
	})
	if conn != nil {
		return conn, nil
	}
	return nil, &dialError{addresses, failures}
}

type dialError struct {
	addresses []string
	failures  []error
}

func (e *dialError) Is(target error) bool { return target == ErrNoDaemon }

func (e *dialError) Error() string {
	var said []string
	advice := "check that muster serve runs there with --api, and that the port is open to this machine"
	for i, failure := range e.failures {
		what := failure.Error()
		op, _ := errors.AsType[*net.OpError](failure)
		_, unverified := errors.AsType[*tls.CertificateVerificationError](failure)
		switch {
		case unverified:
			what = "it lacks the certificate of this context's cluster, or this machine's clock is wrong"
			advice = "check that this is the right context file, or ask an admin for a new one"
		case errors.Is(failure, context.DeadlineExceeded):
			what = "no answer in " + dialTimeout.String()
		case op != nil && op.Op == "remote error":
			what = "it is a standby"
			advice = "try again once one leads; muster doctor on a standby's machine says why none does"
		case op != nil:
			what = op.Err.Error()
		}
		said = append(said, e.addresses[i]+": "+what)
	}
	return fmt.Sprintf("no coordinator answers (%s): %s", strings.Join(said, "; "), advice)
}
