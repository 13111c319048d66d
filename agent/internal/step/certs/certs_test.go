package certs

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/ignitiontest"
)

func input(h host.Host, s setting.Steps) step.Input {
	return step.Input{Host: h, Identity: wire.Identity{Node: "n"},
		Assignment: &wire.Assignment{Role: "Compute", Domain: "test", Steps: s, Prepare: setting.Prepare{StepTimeout: setting.Duration(time.Minute)},
			Networks: []wire.Network{{Name: "ctlplane", CIDR: netip.MustParsePrefix("fd00::/64")}}},
		Directory: &wire.Directory{Addresses: map[string]netip.Addr{"ctlplane": netip.MustParseAddr("fd00::7")}}}
}

func run(t *testing.T, s step.Step, in step.Input, job *steptest.Job) {
	t.Helper()
	if err := s.Run(t.Context(), in, job); err != nil {
		t.Fatal(err)
	}
}

func TestCertificatesComeAndGo(t *testing.T) {
	c, err := ignitiontest.NewCredentials("a")
	if err != nil {
		t.Fatal(err)
	}
	for _, store := range trustStores {
		h, job := hosttest.New(t, store.program, "getent", "chgrp"), new(steptest.Job)
		in := input(h, setting.Steps{TLS: setting.TLS{CertificateFile: "crt", KeyFile: "key", CAFiles: []setting.File{"both"}}})
		in.Assignment.Files = map[setting.File][]byte{"crt": []byte(strings.TrimSpace(c.Certificate)), "key": []byte(c.Key), "both": []byte(c.CA + c.Certificate)}
		run(t, Step(), in, job)
		if len(host.List(h, store.dir, "*.crt")) != 2 || h.Get(setting.DefaultTLSPath) != c.Certificate+c.Key ||
			!h.Called(store.program+" "+store.argument) || !h.Called("chgrp haproxy "+setting.DefaultTLSPath) {
			t.Errorf("%s has %v after %v", store.dir, host.List(h, store.dir, "*"), h.Calls)
		}
		h.Calls, in.Assignment.Steps.TLS = nil, setting.TLS{CertificateFile: "crt", KeyFile: "key", Path: "/etc/moved.pem"}
		run(t, Step(), in, job)
		if len(host.List(h, store.dir, "*")) != 0 || host.Exists(h, setting.DefaultTLSPath) || h.Get("/etc/moved.pem") == "" || !h.Called(store.program) {
			t.Errorf("%s still has %v after %v", store.dir, host.List(h, store.dir, "*"), h.Calls)
		}
	}
}
