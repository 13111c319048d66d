package process

import (
	"bytes"
	"crypto/x509"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

func TestRotate(t *testing.T) {
	f := start(t)
	const away, steady = "demo-worker-0", "demo-worker-1"
	f.Refuses([]string{"rotate"}, "there is no cluster")
	f.Apply(f.openshift(1, 1, 2))
	f.awaitMembers(steady, 4)
	old, steps := f.Impersonate(steady), f.stepRecords()
	f.kill(away)
	f.AwaitPhase(away, "unreachable")

	for range 2 {
		harness.Contains(t, f.Run("rotate"), "The gossip key and the issuing CA are new.", "1 node will get them once in touch: "+away)
	}
	present := f.Impersonate(steady)
	must(t, equal(len(present.Keyring.Gossip), 1))
	must(t, equal(bytes.Equal(old.Keyring.Gossip[0], present.Keyring.Gossip[0]) || bytes.Equal(old.Chain[1], present.Chain[1]), false))
	endpoint := "https://" + f.Node("demo-bootstrap-0").Addresses["ctlplane"] + ":49500/config/worker"
	harness.Contains(t, present.Request(wire.EndpointName, http.MethodGet, endpoint, ""), "200 ")
	harness.Contains(t, old.Request(wire.EndpointName, http.MethodGet, endpoint, ""), "tls:")
	must(t, equal(len(f.alive(steady)), 3))
	must(t, equal(strings.Count(f.DaemonLog(), "unreachable=true"), 1))
	must(t, equal(strings.Count(f.read(steady, wire.ProcessLog), "uplink open"), 1))

	f.Stop(syscall.SIGKILL)
	f.Serve()
	f.runAgent(f.path(away))
	f.awaitMembers(away, 4)
	f.AwaitPhase(away, "ready")
	back := f.Impersonate(away)
	must(t, equal(back.Keyring.ID(), present.Keyring.ID()))
	must(t, equal(bytes.Equal(back.Chain[1], present.Chain[1]), true))
	must(t, equal(f.stepRecords(), steps))
	f.Run("scale", "Worker", "3", "--yes")
}

func TestCertificatesRenewThemselves(t *testing.T) {
	f := start(t)
	const away, steady = "demo-worker-0", "demo-worker-1"
	f.Apply(f.openshift(1, 1, 2) + "coordinator: {certificateLifetime: 10s}\n")
	end := func(node string) time.Time {
		leaf, err := x509.ParseCertificate(f.Impersonate(node).Chain[0])
		must(t, err)
		return leaf.NotAfter
	}
	f.kill(away)
	lapse := end(away)
	must(t, equal(time.Until(lapse) < time.Minute, true))
	f.Eventually("every first certificate has expired", func() error { return equal(time.Since(lapse) > 5*time.Second, true) })
	must(t, equal(end(steady).After(lapse), true))
	must(t, equal(strings.Count(f.read(steady, wire.ProcessLog), "uplink open"), 1))

	f.runAgent(f.path(away))
	f.AwaitPhase(away, "ready")
	f.Eventually("it has a valid certificate", func() error { return equal(end(away).After(time.Now()), true) })
	// A new node verifies the coordinator's certificate, and the endpoint's.
	f.Run("scale", "Worker", "3", "--yes")
	must(t, equal(f.read("demo-worker-2", "etc/kind"), "worker"))
}
