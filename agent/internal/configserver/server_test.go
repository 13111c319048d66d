package configserver

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http/httptest"
	"testing"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Package ignition's tests run Serve over real TLS, with its client.
func TestWhoGetsWhat(t *testing.T) {
	serve := handler(func() (*wire.Serve, map[string]wire.Client) {
		configs := map[setting.Kind][]byte{setting.Master: []byte("for masters"), setting.Worker: []byte("for workers")}
		return &wire.Serve{Endpoint: wire.Endpoint{Path: "/config/"}, Configs: configs},
			map[string]wire.Client{"m": {Kind: setting.Master, Generation: 2}, "w": {Kind: setting.Worker, Generation: 1}}
	})
	for _, c := range []struct {
		method, path, node string
		status             int
		body               string
	}{
		{"GET", "/config/master?etcd_index=9", "m#2", 200, "for masters"},
		{"GET", "/config/worker", "w#1", 200, "for workers"},
		{"GET", "/healthz", "", 200, ""},
		{"GET", "/config/master", "w#1", 403, ""},
		{"HEAD", "/config/master", "", 403, ""},
		{"GET", "/config/master", "m#1", 403, ""},
		{"GET", "/config/master", "coordinator", 403, ""},
		{"GET", "/config/master", "m#3", 503, ""},
		{"GET", "/config/worker", "new#1", 503, ""},
		{"GET", "/config/bootstrap", "m#2", 404, ""},
		{"GET", "/other/master", "m#2", 404, ""},
		{"POST", "/config/master", "m#2", 405, ""},
	} {
		request, response := httptest.NewRequest(c.method, c.path, nil), httptest.NewRecorder()
		request.TLS = &tls.ConnectionState{}
		if c.node != "" {
			request.TLS.VerifiedChains = [][]*x509.Certificate{{{Subject: pkix.Name{CommonName: c.node}}}}
		}
		if serve(response, request); response.Code != c.status || response.Body.String() != c.body {
			t.Errorf("%s %s as %q = %d %q, want %d %q", c.method, c.path, c.node, response.Code, response.Body, c.status, c.body)
		}
	}
}
