//go:build bench

package main

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/ignitiontest"
)

// endpoint is the config server. Until it is up it answers 503, which lets it see who is waiting.
type endpoint struct {
	config string
	server http.Server

	mu      sync.Mutex
	up      bool
	waiting map[string]time.Time // when each address first asked
}

func serveEndpoint(address string, credentials ignitiontest.Credentials) (*endpoint, error) {
	certificate, err := tls.X509KeyPair([]byte(credentials.Certificate), []byte(credentials.Key))
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return nil, err
	}
	e := &endpoint{config: config().JSON("3.2.0"), waiting: map[string]time.Time{}}
	e.server.Handler, e.server.ReadTimeout = e, time.Minute
	go func() { _ = e.server.Serve(listener) }()
	return e, nil
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	client, _, _ := net.SplitHostPort(r.RemoteAddr)
	e.mu.Lock()
	up := e.up
	if e.waiting[client].IsZero() {
		e.waiting[client] = time.Now()
	}
	e.mu.Unlock()
	if !up {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, e.config)
}

func (e *endpoint) goDown() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.up = false
	clear(e.waiting)
}

// awaitClients waits until this many nodes have each been asking for so long.
func (e *endpoint) awaitClients(ctx context.Context, nodes int, asking time.Duration) error {
	return rig.Poll(ctx, "every node asks for its config", 100*time.Millisecond, func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		count := 0
		for _, since := range e.waiting {
			if time.Since(since) >= asking {
				count++
			}
		}
		return count == nodes
	})
}

// comeUp waits for the nodes, and returns the time on the monotonic clock, which systemd in a container shares.
func (e *endpoint) comeUp(ctx context.Context, nodes int) (time.Duration, error) {
	if err := e.awaitClients(ctx, nodes, *longWait); err != nil {
		return 0, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	var now unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	e.up = true
	return time.Duration(now.Nano()), err
}
