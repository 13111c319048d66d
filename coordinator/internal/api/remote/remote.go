// Package remote is the port on which the API is served over mutual TLS. Package handlers checks each caller's credential.
package remote

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"github.com/muster/muster/internal/dial"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/doorman"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
)

// A whole team, with its pipelines, may call from one address.
const (
	maxConnections, maxConnectionsEach = 1024, 256
	maxCallsOnConnection               = 32
	// requestTimeout is for all of a request, and stallTimeout for a caller to take the next bytes of an answer.
	requestTimeout = 5 * time.Minute
	stallTimeout   = time.Minute
	idleTimeout    = time.Minute
	// A caller that has gone without a word is found out by a ping.
	pingPause, pingTimeout = 30 * time.Second, 30 * time.Second
	// answerTimeout is for all of an answer that is no stream.
	answerTimeout = 30 * time.Minute
)

// Port serves until it is closed.
type Port struct {
	// Address is where users reach it, as host:port.
	Address string

	server      *http.Server
	listener    net.Listener
	certificate pki.ServerCertificate
}

// Listen binds an address. public is where users reach it, and may be empty. leading returns nil while the daemon stands by.
func Listen(address, public string, api http.Handler, leading func() *state.State) (*Port, error) {
	host, port := dial.Split(address, dial.APIPort)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || strings.Contains(address, "/") {
		return nil, fmt.Errorf("cannot use --api %q: write HOST:PORT, or :PORT for every address", address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("cannot listen for remote users on %s (%w): pass another --api address", address, errors.Unwrap(err))
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname() // with none, the check below asks for one
	}
	host, port = dial.Split(cmp.Or(public, host), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	p := &Port{Address: net.JoinHostPort(host, port), server: doorman.New(maxConnections, maxConnectionsEach).Server(api), listener: listener}
	if cluster.CheckCoordinatorAddress(p.Address) != nil {
		return nil, errors.Join(fmt.Errorf("users cannot connect to %q: give --api-address as HOST:PORT", p.Address), listener.Close())
	}
	p.certificate.AddHost(host)
	p.server.ReadTimeout, p.server.WriteTimeout, p.server.IdleTimeout = requestTimeout, answerTimeout, idleTimeout
	p.server.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: maxCallsOnConnection, WriteByteTimeout: stallTimeout,
		SendPingTimeout: pingPause, PingTimeout: pingTimeout}
	p.server.TLSConfig = &tls.Config{
		MinVersion: tls.VersionTLS13,
		// The handshake proves the key. Each call looks it up, and so can say why it is refused.
		ClientAuth:             tls.RequestClientCert,
		SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			s := leading()
			if s == nil {
				return nil, errors.New("this daemon is a standby")
			}
			return p.certificate.Fresh(s.CA, s.Period())
		},
	}
	slog.Info("listening for remote users", "address", listener.Addr().String(), "reachedAt", p.Address)
	return p, nil
}

// Serve returns after Close.
func (p *Port) Serve() { _ = p.server.ServeTLS(p.listener, "", "") }

// Close ends every connection.
func (p *Port) Close() {
	_ = p.server.Close()
	_ = p.listener.Close() // if it was never served
}
