package pki

import (
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"testing"
	"time"

	"github.com/muster/muster/internal/wire"
)

var node = wire.Identity{Node: "a", Generation: 1}

func found(t *testing.T) *Authority {
	secrets, err := NewSecrets(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	a, err := Open(secrets)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestTokenFitsOneLifeOfOneNode(t *testing.T) {
	a := found(t)
	token := a.Token(node)
	if !a.ValidToken(node, token) {
		t.Error("refused its own token")
	}
	if a.ValidToken(wire.Identity{Node: "a", Generation: 2}, token) || a.ValidToken(wire.Identity{Node: "b", Generation: 1}, token) ||
		found(t).ValidToken(node, token) || a.ValidToken(node, "") {
		t.Error("accepted a token that is not the node's")
	}
}

func TestWhatEachCertificateCanBe(t *testing.T) {
	a, now := found(t), time.Now()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
	worker, workerErr := a.NodeChain(node, key, false, Period{now, time.Hour})
	bootstrap, bootstrapErr := a.NodeChain(node, key, true, Period{now, time.Hour})
	server, err := a.ServerCertificate([]string{"10.213.1.1", "undercloud.example.test"}, Period{now, time.Hour})
	if err != nil || workerErr != nil || bootstrapErr != nil {
		t.Fatal(err, workerErr, bootstrapErr)
	}
	const client, serve = x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth
	for name, test := range map[string]struct {
		chain [][]byte
		usage x509.ExtKeyUsage
		host  string
		clock time.Duration
		valid bool
	}{
		"a node as a client":                {worker, client, "", 0, true},
		"a worker as the endpoint":          {worker, serve, wire.EndpointName, 0, false},
		"a bootstrap node as the endpoint":  {bootstrap, serve, wire.EndpointName, 0, true},
		"a bootstrap node as coordinator":   {bootstrap, serve, wire.CoordinatorName, 0, false},
		"the coordinator, to an agent":      {server.Certificate, serve, wire.CoordinatorName, 0, true},
		"the coordinator, by address":       {server.Certificate, serve, "10.213.1.1", 0, true},
		"the coordinator, by name":          {server.Certificate, serve, "undercloud.example.test", 0, true},
		"the coordinator as a node":         {server.Certificate, client, "", 0, false},
		"with a clock that is a day behind": {server.Certificate, serve, wire.CoordinatorName, -24 * time.Hour, true},
	} {
		certificates, err := x509.ParseCertificates(append(append([]byte{}, test.chain[0]...), test.chain[1]...))
		if err != nil {
			t.Fatal(err)
		}
		options := x509.VerifyOptions{Roots: a.Roots(), Intermediates: x509.NewCertPool(), DNSName: test.host,
			KeyUsages: []x509.ExtKeyUsage{test.usage}, CurrentTime: now.Add(test.clock)}
		options.Intermediates.AddCert(certificates[1])
		if _, err := certificates[0].Verify(options); (err == nil) != test.valid {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhenACertificateIsDue(t *testing.T) {
	const lifetime = 90 * 24 * time.Hour
	a, now := found(t), time.Now()
	server, err := a.ServerCertificate(nil, Period{now, lifetime})
	if err != nil {
		t.Fatal(err)
	}
	for later, want := range map[time.Duration]bool{0: false, lifetime / 2: false, lifetime * 3 / 4: true, 2 * lifetime: true, -time.Hour: true} {
		if a.Due(TermOf(server.Leaf), Period{now.Add(later), lifetime}) != want {
			t.Errorf("%s later, want %t", later, want)
		}
	}
	for _, reason := range []Reason{Departure, Asked} {
		next, err := a.Secrets().Begin(reason, 0, now)
		if err := errors.Join(err, a.Use(next.Advance().Advance())); err != nil {
			t.Fatal(err)
		}
		if got := a.Due(TermOf(server.Leaf), Period{now, lifetime}); got != (reason == Asked) {
			t.Errorf("after a rotation as %s: %t", reason, got)
		}
	}
}

func TestWhenARotationBeginsUnasked(t *testing.T) {
	a, now := found(t), time.Now()
	for _, test := range []struct {
		departed uint64
		years    int
		want     Reason
	}{{0, 0, ""}, {0, 8, ""}, {7, 0, Departure}, {0, 10, Age}, {0, -1, Age}} {
		if got := a.Overdue(test.departed, now.AddDate(test.years, 0, 0)); got != test.want {
			t.Errorf("%+v: %q", test, got)
		}
	}
}
