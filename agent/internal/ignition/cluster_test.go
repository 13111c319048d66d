package ignition_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/configserver"
	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

var (
	bootstrapAddress = netip.MustParseAddr("127.20.0.2")
	nodeAddress      = netip.MustParseAddr("127.20.0.3")
)

type authority struct{ tls.Certificate }

func newAuthority(t *testing.T) authority {
	return authority{authority{}.sign(t, x509.Certificate{IsCA: true, BasicConstraintsValid: true, Subject: pkix.Name{CommonName: "root"}})}
}

func (a authority) sign(t *testing.T, template x509.Certificate) tls.Certificate {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	template.NotAfter = time.Now().Add(24 * time.Hour)
	if a.Leaf == nil {
		a.Leaf, a.PrivateKey = &template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, a.Leaf, public, a.PrivateKey)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func always(c tls.Certificate) func() *tls.Certificate { return func() *tls.Certificate { return &c } }

func (a authority) issue(t *testing.T, commonName string, names ...string) tls.Certificate {
	return a.sign(t, x509.Certificate{Subject: pkix.Name{CommonName: commonName}, DNSNames: names})
}

func (a authority) pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.Leaf)
	return pool
}

func (a authority) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Leaf.Raw})
}

// master is master 2 of a cluster with one bootstrap node. It is its own step.Job.
type master struct {
	t        *testing.T
	ca       authority
	in       step.Input
	listener net.Listener
	port     int
	waits    chan string
	wake     chan struct{}

	mu     sync.Mutex
	memory []byte
	units  []step.Unit
}

func newMaster(t *testing.T) *master {
	listener, err := net.Listen("tcp", bootstrapAddress.String()+":0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	m := &master{t: t, ca: newAuthority(t), listener: listener, port: listener.Addr().(*net.TCPAddr).Port,
		waits: make(chan string, 1000), wake: make(chan struct{}, 1)}
	m.in = step.Input{
		Host:        host.NewProcess(t.TempDir(), []netip.Addr{nodeAddress}),
		Assignment:  &wire.Assignment{Kind: setting.Master, EtcdIndex: 2, Networks: []wire.Network{{Name: "primary"}}},
		Certificate: always(m.ca.issue(t, "master#1")),
		Roots:       m.ca.pool,
		Directory: &wire.Directory{
			Addresses: map[string]netip.Addr{"primary": nodeAddress},
			Bootstrap: []netip.Addr{bootstrapAddress},
			Hosts:     []wire.HostsEntry{{Address: bootstrapAddress, Names: []string{"api-int.demo.test"}}},
		},
	}
	m.in.Profile = openshift.Profile(m.in.Assignment)
	return m
}

func (m *master) Write(p []byte) (int, error)     { return len(p), nil }
func (m *master) Waiting(format string, a ...any) { m.waits <- fmt.Sprintf(format, a...) }
func (m *master) Working()                        {}
func (m *master) Note(string, ...any)             {}
func (m *master) Directory() *wire.Directory      { return m.in.Directory }
func (m *master) Wake() <-chan struct{}           { return m.wake }
func (m *master) SetUnits(units []step.Unit)      { m.units = units }

func (m *master) Remember(v any) (err error) {
	m.memory, err = json.Marshal(v)
	return err
}

func (m *master) Recall(v any) error {
	if m.memory == nil {
		return nil
	}
	return json.Unmarshal(m.memory, v)
}

func (m *master) endpoint(served string) *wire.Ignition {
	source := &wire.Ignition{Endpoint: &wire.Endpoint{Port: m.port, Path: "/config"}}
	if served != "" {
		source.Served = fmt.Sprintf("%x", sha256.Sum256([]byte(served)))
	}
	return source
}

// start runs the step, and returns the function that waits for its end.
func (m *master) start(source *wire.Ignition) func() error {
	m.in.Assignment.Ignition = source
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	var err error
	var group sync.WaitGroup
	group.Go(func() { err = ignition.Step().Run(ctx, m.in, m) })
	m.t.Cleanup(func() { cancel(); group.Wait() })
	return func() error { group.Wait(); return err }
}

// waitsFor returns once the step has given this reason, and checks that it has written nothing.
func (m *master) waitsFor(reason string) {
	m.t.Helper()
	deadline, last := time.After(30*time.Second), ""
	for !strings.Contains(last, reason) {
		select {
		case last = <-m.waits:
		case m.wake <- struct{}{}:
		case <-deadline:
			m.t.Fatalf("the step says %q, want %q", last, reason)
		}
	}
	if written := snapshot(m.t, m.in.Host.Root(), nil); len(written) > 0 {
		m.t.Fatalf("the step wrote %v while it waited", written)
	}
}

// serveMuster runs the real endpoint.
func (m *master) serveMuster(current func() (*wire.Serve, map[string]wire.Client)) {
	options := configserver.Options{Certificate: always(m.ca.issue(m.t, "bootstrap#1", wire.EndpointName)), Roots: m.ca.pool, Current: current}
	done := make(chan error, 1)
	go func() { done <- configserver.Serve(m.t.Context(), m.listener, options) }()
	m.t.Cleanup(func() { must(m.t, <-done) })
}

// serveOther runs a server that asks for a client certificate, and whose own can change.
func (m *master) serveOther(certificate func() tls.Certificate, handler http.HandlerFunc) {
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{
		ClientAuth:     tls.RequestClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return new(certificate()), nil },
	}}
	go func() { _ = server.ServeTLS(m.listener, "", "") }()
	m.t.Cleanup(func() { _ = server.Close() })
}

func serving(config string) *wire.Serve {
	return &wire.Serve{Endpoint: wire.Endpoint{Path: "/config"}, Configs: map[setting.Kind][]byte{setting.Master: []byte(config)}}
}

var enrolled = map[string]wire.Client{"master": {Kind: setting.Master, Generation: 1}}

// hint cuts the step's next pause short.
func (m *master) hint() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}
