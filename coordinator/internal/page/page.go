// Package page is the read-only status page and the metrics, on loopback.
package page

import (
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
)

// DefaultAddress lets the kernel pick a port, so that two clusters need no settings.
const DefaultAddress = "127.0.0.1:0"

//go:embed static
var static embed.FS

// policy lets the page load nothing but its own files, and run no script that came with data.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// shown are the routes of the API that the page may read.
var shown = []string{api.Status.Pattern, api.Timeline.Pattern, api.Events.Pattern, api.Why.Pattern}

// Server serves until it is closed.
type Server struct {
	// URL opens the page. It ends in a key, because every account on the machine can reach loopback.
	URL string

	http     *http.Server
	listener net.Listener
}

// Listen binds a loopback address. operator serves the whole API, of which only what is shown gets through.
func Listen(address string, operator http.Handler) (*Server, error) {
	if at, err := netip.ParseAddrPort(address); err != nil || !at.Addr().IsLoopback() {
		return nil, fmt.Errorf("cannot serve the status page on %q: give a loopback address and a port, as in 127.0.0.1:7848", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve the status page (%w): pass another --http address", errors.Unwrap(err))
	}
	key := rand.Text()
	return &Server{URL: fmt.Sprintf("http://%s/#key=%s", listener.Addr(), key), listener: listener,
		http: &http.Server{Handler: handler(key, operator), MaxHeaderBytes: 16 << 10,
			ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: time.Minute}}, nil
}

// Serve returns after Close.
func (s *Server) Serve() { _ = s.http.Serve(s.listener) }

// Close ends every connection.
func (s *Server) Close() {
	_ = s.http.Close()
	_ = s.listener.Close() // if it was never served
}

func handler(key string, operator http.Handler) http.Handler {
	files, _ := fs.Sub(static, "static") // fails only for a malformed name
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(files))
	routes.Handle(api.Metrics.Pattern, operator)
	for _, pattern := range shown {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+key)) != 1 {
				http.Error(w, "open the address that muster page prints", http.StatusUnauthorized)
				return
			}
			operator.ServeHTTP(w, r)
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		routes.ServeHTTP(w, r)
	})
}
