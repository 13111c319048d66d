package daemon

import (
	"crypto/x509"
	"github.com/muster/muster/pkg/client"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/internal/wire"
)

func TestARootRotationSparesOnlyTheTokensInFlight(t *testing.T) {
	r := emptyRig(t, nil)
	r.do(r.file(workers(1)))
	booting, unborn := wire.Identity{Node: "w0", Generation: 1}, wire.Identity{Node: "w0", Generation: 2}
	given, stolen := r.State.CA.Token(booting), r.State.CA.Token(unborn)
	for range 2 {
		_, _ = r.Keys.Rotate(impatient(), true) // the rotation goes on without its caller
		r.ensure("rotate the keys")
		r.ensure("rotate the keys")
	}
	r.restart()
	if ca := r.State.CA; len(ca.Secrets().Bridges) != 2 || !ca.ValidToken(booting, given) || ca.ValidToken(unborn, stolen) {
		t.Errorf("after %d rotations, the server's token is good: %t, and one from the earlier key: %t",
			len(ca.Secrets().Bridges), ca.ValidToken(booting, given), ca.ValidToken(unborn, stolen))
	}
	if check := r.Keys.Examine()[0]; !strings.Contains(check.Message, "w0, yet to enrol") {
		t.Errorf("got %+v", check)
	}
}

func TestNoTokenFromBeforeARootRotationIsGivenOutAgain(t *testing.T) {
	r := emptyRig(t, nil)
	r.cloud.refuses["create w0"] = true
	r.do(r.file(workers(1)))
	r.do(client.PlanRequest{Adopt: &client.Adopt{Role: "worker", Node: "old"}})
	unused, err := r.Nodes.Invite("old", false)
	must(t, err)
	failed := r.cloud.boots[0]
	_, _ = r.Keys.Rotate(impatient(), true)
	clear(r.cloud.refuses)
	r.do(r.file(workers(1)))
	if retried := r.cloud.servers["w0"].boot; retried.Token == failed.Token || r.enrol(failed.Generation, 1) == nil {
		t.Errorf("generation %d has the token of the create that failed, or that still enrols", retried.Generation)
	}
	if r.State.CA.ValidToken(wire.Identity{Node: "old", Generation: unused.Generation}, unused.Token) {
		t.Error("an unused join file is still good")
	}
}

func TestWhoeverTrustsAnEarlierRootVerifiesTheCoordinatorAndNotTheOtherWayRound(t *testing.T) {
	now := time.Now()
	secrets, err := pki.NewSecrets(now)
	must(t, err)
	var authorities []*pki.Authority
	for range 4 {
		a, err := pki.Open(secrets)
		must(t, err)
		authorities = append(authorities, a)
		secrets, err = secrets.Begin(pki.NewRoot, 0, now)
		must(t, err)
		secrets = secrets.Advance().Advance()
	}
	for served, a := range authorities {
		certificate, err := a.ServerCertificate(nil, pki.Period{Now: now, Lifetime: time.Hour})
		must(t, err)
		chain, err := x509.ParseCertificates(slices.Concat(certificate.Certificate...))
		must(t, err)
		for trusted, b := range authorities {
			options := x509.VerifyOptions{Roots: b.Roots(), Intermediates: x509.NewCertPool(), DNSName: wire.CoordinatorName}
			for _, c := range chain[1:] {
				options.Intermediates.AddCert(c)
			}
			if _, err := chain[0].Verify(options); (err == nil) != (trusted <= served) {
				t.Errorf("root %d is trusted, and a coordinator has root %d: %v", trusted, served, err)
			}
		}
	}
}
