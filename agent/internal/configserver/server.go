// Package configserver is the bootstrap node's endpoint. It hands each enrolled master and worker the config of its kind.
package configserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// maxConnections bounds the memory and descriptors that clients can hold. Further ones wait in the kernel's queue.
const maxConnections = 1024

// Options are what the endpoint needs from the agent.
type Options struct {
	// Certificate returns the bootstrap node's newest, and Roots verifies those of other nodes.
	Certificate func() *tls.Certificate
	Roots       func() *x509.CertPool
	// Current returns what to serve, or nil, and to whom. It is called for each request, from many goroutines.
	Current func() (*wire.Serve, map[string]wire.Client)
}

// Serve answers HTTPS requests until ctx ends, and then returns nil. It closes the listener.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	if options.Roots == nil {
		// crypto/tls would take the system's CAs instead.
		return errors.Join(errors.New("cannot serve configs without the cluster's root certificate"), listener.Close())
	}
	server := &http.Server{
		Handler:        handler(options.Current),
		TLSConfig:      &tls.Config{GetConfigForClient: options.tlsConfig},
		Protocols:      new(http.Protocols),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   2 * time.Minute,
		IdleTimeout:    10 * time.Second,
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	server.Protocols.SetHTTP1(true)
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ServeTLS(netutil.LimitListener(listener, maxConnections), "", ""); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("cannot serve configs on %s: %w", listener.Addr(), err)
	}
	return nil
}

// tlsConfig is for one connection, as a rotation changes both the certificate and the roots.
func (o Options) tlsConfig(*tls.ClientHelloInfo) (*tls.Config, error) {
	return &tls.Config{
		Certificates: []tls.Certificate{*o.Certificate()},
		// A resumed session would outlive its issuer.
		SessionTicketsDisabled: true,
		ClientCAs:              o.Roots(),
		// A load balancer's health check has no certificate.
		ClientAuth: tls.VerifyClientCertIfGiven,
		MinVersion: tls.VersionTLS12,
	}, nil
}

func handler(current func() (*wire.Serve, map[string]wire.Client)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		serve, clients := current()
		status, reason, config := answer(r, serve, clients)
		// As with the machine config server, an error has no body.
		if reason != "" {
			w.Header().Set("Muster-Reason", reason)
		}
		if status == http.StatusMethodNotAllowed {
			w.Header().Set("Allow", "GET, HEAD")
		}
		if config != nil {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Cache-Control", "no-store")
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(config)))
		w.WriteHeader(status)
		_, _ = w.Write(config)
	}
}

// answer decides a request. 503 is for what the next assignment or directory may put right.
func answer(r *http.Request, serve *wire.Serve, clients map[string]wire.Client) (status int, reason string, config []byte) {
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return http.StatusMethodNotAllowed, "", nil
	case r.URL.Path == "/healthz":
		return http.StatusOK, "", nil
	case serve == nil:
		return http.StatusServiceUnavailable, "this node has no configs to serve yet", nil
	}
	kind := setting.Kind(path.Base(r.URL.Path))
	config = serve.Configs[kind]
	switch {
	case config == nil || r.URL.Path != path.Join("/", serve.Path, string(kind)):
		return http.StatusNotFound, "no config is served at this path", nil
	case r.TLS == nil || len(r.TLS.VerifiedChains) == 0:
		return http.StatusForbidden, "only an enrolled node gets a config", nil
	}
	id, err := wire.IdentityOf(r.TLS.VerifiedChains[0][0])
	client, known := clients[id.Node]
	switch {
	case err != nil:
		return http.StatusForbidden, "the client certificate names no node", nil
	case !known || id.Generation > client.Generation:
		return http.StatusServiceUnavailable, "the bootstrap node has not heard of this node yet", nil
	case id.Generation < client.Generation:
		return http.StatusForbidden, "this node has been replaced", nil
	case client.Kind != kind:
		return http.StatusForbidden, fmt.Sprintf("this node is a %s, not a %s", client.Kind, kind), nil
	}
	slog.Info("served a config", "kind", kind, "node", id.Node)
	return http.StatusOK, "", config
}
