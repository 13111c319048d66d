package ignition_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/internal/wire"
)

var masterConfig = spec3(`"storage": {"files": [{"path": "/etc/role", "contents": {"source": "data:,master"}}]},
	"systemd": {"units": [
		{"name": "etcd.service", "enabled": true, "contents": "#{{.etcd_index}}\n[Install]\nWantedBy=multi-user.target"},
		{"name": "progress.service", "enabled": true, "contents": "[Install]\nWantedBy=multi-user.target"}]}`)

const etcdUnit = "0644 #2\n[Install]\nWantedBy=multi-user.target"

func pointer(url string, ca []byte) []byte {
	return fmt.Appendf(nil, `{"ignition": {"version": "2.2.0", "config": {"append": [{"source": %q, "verification": {}}]},
		"security": {"tls": {"certificateAuthorities": [%s]}}}, "networkd": {}, "passwd": {}}`, url, source(string(ca)))
}

func TestStepWaitsForMustersEndpoint(t *testing.T) {
	m := newMaster(t)
	must(t, m.listener.Close())
	m.in.Directory.Bootstrap = []netip.Addr{netip.MustParseAddr("127.20.0.9"), bootstrapAddress}
	source := m.endpoint(masterConfig)
	source.ExcludeUnits = []string{"progress.service"}
	wait := m.start(source)
	m.waitsFor("connection refused")

	var err error
	m.listener, err = net.Listen("tcp", m.listener.Addr().String())
	must(t, err)
	var serve *wire.Serve
	var clients map[string]wire.Client
	set := func(s *wire.Serve, c map[string]wire.Client) { m.mu.Lock(); serve, clients = s, c; m.mu.Unlock() }
	m.serveMuster(func() (*wire.Serve, map[string]wire.Client) { m.mu.Lock(); defer m.mu.Unlock(); return serve, clients })
	m.waitsFor("no configs to serve yet")
	set(serving(masterConfig), nil)
	m.waitsFor("has not heard of this node")
	set(serving(spec3(`"passwd": {}`)), enrolled)
	m.waitsFor("another version of the config")
	set(serving(masterConfig), enrolled)
	m.hint()
	must(t, wait())

	expect(t, m.in.Host.Root(), map[string]string{
		"/etc/role":                        "0644 master",
		"/etc/systemd/system/etcd.service": etcdUnit,
		"/etc/systemd/system/multi-user.target.wants/etcd.service":     "-> /etc/systemd/system/etcd.service",
		"/etc/systemd/system/multi-user.target.wants/progress.service": "",
	})
	if len(m.units) != 1 || m.units[0].Name != "etcd.service" || m.memory != nil {
		t.Errorf("units = %v and memory = %s, want etcd.service alone and no memory", m.units, m.memory)
	}
}

func TestStoredCopyStandsInForTheEndpoint(t *testing.T) {
	m := newMaster(t)
	m.serveMuster(func() (*wire.Serve, map[string]wire.Client) { return serving(masterConfig), enrolled })
	fetched := m.endpoint(masterConfig)
	must(t, m.start(fetched)())
	needs, units, tree := ignition.Step().Needs(m.in), m.units, snapshot(t, m.in.Host.Root(), identity)

	must(t, m.start(&wire.Ignition{Config: []byte(masterConfig), Served: fetched.Served, Timeout: 1})())
	if diff := cmp.Diff([]any{needs, units, tree}, []any{ignition.Step().Needs(m.in), m.units, snapshot(t, m.in.Host.Root(), identity)}); diff != "" {
		t.Error(diff)
	}
	if m.in.Assignment.Ignition = m.endpoint("another"); cmp.Equal(needs, ignition.Step().Needs(m.in)) {
		t.Error("another config has the same needs")
	}
	if m.in.Assignment.Ignition = nil; ignition.Step().Needs(m.in) != nil {
		t.Error("a role without a config has needs")
	}
}

func TestPointerAndURLReachMustersEndpoint(t *testing.T) {
	for _, form := range []string{"pointer", "url"} {
		m := newMaster(t)
		m.serveMuster(func() (*wire.Serve, map[string]wire.Client) { return serving(masterConfig), enrolled })
		source := &wire.Ignition{URL: fmt.Sprintf("https://api-int.demo.test:%d/config/master", m.port)}
		if form == "pointer" {
			source = &wire.Ignition{Config: pointer(source.URL, newAuthority(t).pem())}
		}
		must(t, m.start(source)())
		expect(t, m.in.Host.Root(), map[string]string{"/etc/systemd/system/etcd.service": etcdUnit})
		if m.memory != nil {
			t.Errorf("by %s, muster's endpoint was taken for another server", form)
		}
	}
}

func TestStoredCopyStandsInBehindAPointerOrURL(t *testing.T) {
	for _, c := range []struct {
		url             string
		pointer, stored bool
	}{
		{"https://api-int.demo.test:%d/config/master?etcd_index=0", false, true},
		{"https://api-int.demo.test:%d/config/master", true, true},
		{"https://api-int.demo.test:%d/config/worker", true, false},
		{"https://" + bootstrapAddress.String() + ":%d/config/master", false, false},
	} {
		m := newMaster(t)
		must(t, m.listener.Close())
		source := &wire.Ignition{URL: fmt.Sprintf(c.url, m.port)}
		if c.pointer {
			source = &wire.Ignition{Config: pointer(source.URL, m.ca.pem())}
		}
		m.in.Assignment.Ignition = source
		needs := ignition.Step().Needs(m.in)
		source.Stored = &wire.Stored{Endpoint: *m.endpoint("").Endpoint, Config: []byte(masterConfig)}
		wait := m.start(source)
		if !c.stored {
			m.waitsFor("connection refused")
			continue
		}
		must(t, wait())
		expect(t, m.in.Host.Root(), map[string]string{"/etc/systemd/system/etcd.service": etcdUnit})
		if m.memory != nil || !cmp.Equal(needs, ignition.Step().Needs(m.in)) {
			t.Errorf("%+v: the stored copy counts as foreign, or changes the needs", c)
		}
	}
}

func TestStepOutlastsEveryFaultOfAMachineConfigServer(t *testing.T) {
	type stage struct {
		reason      string
		certificate tls.Certificate
		answer      http.HandlerFunc
	}
	m, ca := newMaster(t), newAuthority(t)
	good := ca.issue(t, "mcs", "api-int.demo.test")
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	body := func(s string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, s) }
	}
	faults := []stage{
		{"not signed by a trusted authority", newAuthority(t).issue(t, "mcs", "api-int.demo.test"), body(masterConfig)},
		{"certificate is the wrong one", ca.issue(t, "mcs", "other.test"), body(masterConfig)},
		{"the clock may be wrong", ca.sign(t, x509.Certificate{DNSNames: good.Leaf.DNSNames, NotBefore: time.Now().Add(time.Hour)}), body(masterConfig)},
		{"not signed by a trusted authority", ca.issue(t, "impostor", wire.EndpointName), body(masterConfig)},
		{"answered 500", good, status(500)},
		{"answered 404", good, status(404)},
		{"cut short after 20 bytes", good, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, masterConfig[:20])
		}},
		{"the JSON is cut short", good, body(masterConfig[:20])},
		{"closed the connection", good, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		{"has no such key", good, body(spec3(`"storag": {}`))},
		{"does not set up disks", good, body(spec3(`"storage": {"disks": [{"device": "/dev/sdb"}]}`))},
	}
	var current atomic.Pointer[stage]
	var requests atomic.Int64
	current.Store(&faults[0])
	m.serveOther(func() tls.Certificate { return current.Load().certificate }, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if len(r.TLS.PeerCertificates) > 0 || !strings.HasPrefix(r.RemoteAddr, nodeAddress.String()+":") ||
			!strings.HasPrefix(r.Header.Get("Accept"), "application/vnd.coreos.ignition+json;version=3.5.0") {
			t.Errorf("a request from %s had %d certificates and headers %v", r.RemoteAddr, len(r.TLS.PeerCertificates), r.Header)
		}
		current.Load().answer(w, r)
	})
	wait := m.start(&wire.Ignition{Config: pointer(fmt.Sprintf("https://api-int.demo.test:%d/config/master", m.port), ca.pem())})
	for _, fault := range faults {
		current.Store(&fault)
		m.waitsFor(fault.reason)
	}
	current.Store(&stage{"", good, body(masterConfig)})
	m.hint()
	must(t, wait())
	expect(t, m.in.Host.Root(), map[string]string{"/etc/role": "0644 master"})

	// The operator of that server owns the files now.
	fill(t, m.in.Host.Root(), map[string]string{"/etc/role": "changed"})
	before := requests.Load()
	must(t, m.start(&wire.Ignition{Config: m.in.Assignment.Ignition.Config, ExcludeUnits: []string{"etcd.service"}})())
	expect(t, m.in.Host.Root(), map[string]string{"/etc/role": "0644 changed"})
	if requests.Load() != before || len(m.units) != 1 || m.units[0].Name != "progress.service" || !m.units[0].Once {
		t.Errorf("a second run made %d requests and handed on %v", requests.Load()-before, m.units)
	}
}

func TestAnotherServerOnTheBootstrapNode(t *testing.T) {
	ca := newAuthority(t)
	for name, c := range map[string]struct {
		served   string
		ca       []byte
		insecure bool
		refusal  string
	}{
		"with its CA":           {ca: ca.pem()},
		"unverified by request": {insecure: true},
		"without its CA":        {refusal: "not signed by a trusted authority"},
		"in muster's place":     {served: masterConfig, ca: ca.pem(), insecure: true, refusal: "not that of this cluster's bootstrap node"},
	} {
		t.Run(name, func(t *testing.T) {
			m, certificate := newMaster(t), ca.issue(t, "mcs", "api-int.demo.test")
			m.serveOther(func() tls.Certificate { return certificate }, func(w http.ResponseWriter, r *http.Request) {
				if r.RequestURI != "/config/master?etcd_index=2" || len(r.TLS.PeerCertificates) > 0 {
					t.Errorf("asked for %s with %d certificates", r.RequestURI, len(r.TLS.PeerCertificates))
				}
				_, _ = io.WriteString(w, masterConfig)
			})
			source := m.endpoint(c.served)
			source.CA, source.InsecureSkipVerify = c.ca, c.insecure
			if wait := m.start(source); c.refusal != "" {
				m.waitsFor(c.refusal)
			} else if err := wait(); err != nil || m.memory == nil {
				t.Errorf("error = %v and memory = %s, want the config applied once", err, m.memory)
			}
		})
	}
}

func TestStepFailsAtOnceWhenNoServerIsToBlame(t *testing.T) {
	err := newMaster(t).start(&wire.Ignition{Config: []byte(spec3(`"storag": {}`))})()
	if err == nil || !strings.Contains(err.Error(), "has no such key") {
		t.Errorf("error = %v, want the mistake in the config", err)
	}
}

func TestEndpointVerifiesItsClients(t *testing.T) {
	m := newMaster(t)
	m.serveMuster(func() (*wire.Serve, map[string]wire.Client) { return serving(masterConfig), enrolled })
	head := func(certificate tls.Certificate) (status int, length int64) {
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
			RootCAs: m.ca.pool(), ServerName: wire.EndpointName,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
		}}}
		response, err := client.Head(fmt.Sprintf("https://%s/config/master", m.listener.Addr()))
		if err != nil {
			return 0, 0
		}
		defer response.Body.Close()
		return response.StatusCode, response.ContentLength
	}
	if status, length := head(*m.in.Certificate()); status != http.StatusOK || length != int64(len(masterConfig)) {
		t.Errorf("an enrolled node got status %d and length %d", status, length)
	}
	if status, _ := head(tls.Certificate{}); status != http.StatusForbidden {
		t.Errorf("a client without a certificate got status %d", status)
	}
	if status, _ := head(newAuthority(t).issue(t, "master#1")); status != 0 {
		t.Errorf("a node of another cluster got status %d, want no connection", status)
	}
}

func TestARolesFilesGoOverItsConfigAndBesideAnotherServers(t *testing.T) {
	ca := newAuthority(t)
	m, certificate := newMaster(t), ca.issue(t, "mcs", "api-int.demo.test")
	m.serveOther(func() tls.Certificate { return certificate }, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, masterConfig) })
	run := func(source *wire.Ignition, want map[string]string, paths ...string) {
		t.Helper()
		m.in.Assignment.Workload = &wire.Workload{}
		for _, path := range paths {
			m.in.Assignment.Workload.Files = append(m.in.Assignment.Workload.Files, wire.File{Path: path, Contents: []byte("own"), Mode: 0o600})
		}
		must(t, m.start(source)())
		expect(t, m.in.Host.Root(), want)
	}
	own := &wire.Ignition{Config: []byte(masterConfig)}
	run(own, map[string]string{"/etc/role": "0600 own", "/etc/a": "0600 own"}, "/etc/role", "/etc/a")
	m.in.Assignment.Workload = &wire.Workload{Deferred: []string{"/etc/role", "/etc/a", "/etc/b"}}
	must(t, m.start(own)())
	expect(t, m.in.Host.Root(), map[string]string{"/etc/role": "0600 own", "/etc/a": "0600 own", "/etc/b": ""})
	run(own, map[string]string{"/etc/role": "0644 master", "/etc/a": ""})

	// What the other server has written stays, although muster held the same paths before.
	foreign := m.endpoint("")
	foreign.CA = ca.pem()
	run(foreign, map[string]string{"/etc/role": "0644 master"})
	run(foreign, map[string]string{"/etc/role": "0644 master", "/etc/a": "0600 own"}, "/etc/a")
	run(foreign, map[string]string{"/etc/role": "0644 master", "/etc/a": ""})
	if len(m.units) != 2 || !m.units[0].Once {
		t.Errorf("the units are %+v, want the other server's two", m.units)
	}
}
