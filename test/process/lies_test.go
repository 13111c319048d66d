package process

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/memberlist"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

const thief, victim, bystander = "demo-worker-0", "demo-worker-1", "demo-worker-2"

func (f fleet) coordinator() string { return f.Impersonate(thief).Config.Coordinator }

func (l *liar) awaitWitness() {
	l.await("is a witness", func() bool { return slices.ContainsFunc(l.told, func(d wire.Down) bool { return d.Witness }) })
}

func TestALiarCannotMakeANodeLookUnreachable(t *testing.T) {
	f := start(t)
	relay, keys := f.relayed()
	f.Apply(f.workers(3) + "coordinator: {" + keys + "}\n")
	f.awaitMembers(bystander, 3)
	l := f.takeOver(thief, f.coordinator())
	l.awaitWitness()

	// The worst case: the victim cannot speak for itself, and the one honest witness believes the lie.
	target := f.Impersonate(victim).Identity
	relay.cutOff(f.Node(victim).Addresses["ctlplane"])
	l.say(wire.Up{Heard: []wire.Member{{Peer: wire.Peer{Identity: target}}}})
	f.spreadDeath(l.Impostor, target, bystander)
	f.Eventually("gossip calls the victim dead", func() error {
		return equal(slices.ContainsFunc(f.alive(bystander), func(m member) bool { return m.Node == victim }), false)
	})
	l.await("has denied pings for longer than a silent node's grace", func() bool { return l.pings[victim] >= 7 })
	if log := f.DaemonLog(); strings.Contains(log, "node="+victim+" unreachable=true") {
		t.Fatal("the victim was called unreachable")
	}

	f.kill(victim)
	f.AwaitPhase(victim, "unreachable")
	harness.Contains(t, f.DaemonLog(), "node="+victim+" unreachable=true")
}

func TestALiarCannotSpeakForAnother(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(3))
	// In the victim's name for a moment, to get what gossip had of it while it was new.
	earlier := f.takeOver(victim, f.coordinator())
	var old []byte
	earlier.locked(func() { old = earlier.told[0].Held })
	summary, err := wire.ParseSummary(old)
	must(t, err)
	must(t, equal(summary.New, true))
	// A summary from before a new uplink is in doubt, and so not shown as new either. The claim tells it from the agent's own.
	earlier.claim(func(*wire.Summary) {})
	claimed := f.Node(victim)
	f.install(victim)
	f.runAgent(f.path(victim))
	f.awaitNewBoot(claimed)
	before := f.Await(victim, "is installed", func(n harness.Node) bool {
		return n.Container != claimed.Container && !n.New && n.Phase == "ready" && n.Reason == ""
	})

	l := f.takeOver(thief, f.coordinator())
	l.awaitWitness()
	summary.Sequence += 1000
	for lie, signed := range map[string][]byte{"replayed": old, "forged": l.Sign(summary, earlier.Identity)} {
		l.say(wire.Up{Summary: signed, Heard: []wire.Member{{Peer: wire.Peer{Identity: earlier.Identity}, Alive: true, Summary: signed}}})
		l.claim(func(*wire.Summary) {})
		if diff := cmp.Diff(before, f.Node(victim)); diff != "" {
			t.Errorf("a summary, %s, changed the victim:\n%s", lie, diff)
		}
	}

	l.claim(func(s *wire.Summary) {
		s.Addresses = []netip.Addr{netip.MustParseAddr(before.Addresses["ctlplane"]), netip.MustParseAddr(before.Addresses["internal_api"])}
	})
	f.Refuses([]string{"inventory"}, thief+" reports the address "+before.Addresses["ctlplane"]+", which belongs to "+victim)

	forged := *l.Impostor
	template := &x509.Certificate{Subject: pkix.Name{CommonName: earlier.String()}, NotAfter: time.Now().Add(time.Hour)}
	leaf, err := x509.CreateCertificate(rand.Reader, template, template, l.Key.Public(), l.Key)
	must(t, err)
	forged.Chain = [][]byte{leaf, l.Chain[1]}
	_, err = forged.Dial(f.coordinator())
	harness.Contains(t, fmt.Sprint(err), "403")
	enrolment, err := json.Marshal(wire.Enrolment{Identity: earlier.Identity, Token: l.Config.Token, PublicKey: l.Key.Public().(ed25519.PublicKey)})
	must(t, err)
	harness.Contains(t, l.Request(wire.CoordinatorName, http.MethodPost, "https://"+f.coordinator()+wire.EnrolPath, string(enrolment)), "403", "does not know this node")
}

func TestALiarGetsNothingOfAnotherRole(t *testing.T) {
	f := start(t)
	const bootstrap, master = "demo-bootstrap-0", "demo-master-0"
	f.Apply(f.openshift(1, 1, 1))
	l := f.takeOver(thief, f.coordinator())
	endpoint := f.Node(bootstrap).Addresses["ctlplane"] + ":49500"
	harness.Contains(t, l.Request(wire.EndpointName, http.MethodGet, "https://"+endpoint+"/config/worker", ""), "200", "worker.service")
	must(t, equal(l.Request(wire.EndpointName, http.MethodGet, "https://"+endpoint+"/config/master", ""), "403 "))
	for _, route := range []string{"GET /v1/nodes", "GET /v1/inventory", "GET /v1/config", "GET /v1/backup", "POST /v1/apply", "GET /metrics", "GET /"} {
		method, path, _ := strings.Cut(route, " ")
		harness.Contains(t, l.Request(wire.CoordinatorName, method, "https://"+f.coordinator()+path, "{}"), "404 ")
	}

	l.claim(func(s *wire.Summary) { s.Serving, s.MasterAPI = true, true })
	l.locked(func() {
		for _, down := range l.told {
			if a, d := down.Assignment, down.Directory; a != nil && (a.Role != "Worker" || a.Serve != nil) || d != nil && d.Clients != nil {
				t.Errorf("the liar was sent %+v and %+v", a, d)
			}
		}
	})

	// It even takes the bootstrap node's address.
	f.kill(bootstrap)
	var asked atomic.Bool
	listener, err := tls.Listen("tcp", endpoint, &tls.Config{Certificates: []tls.Certificate{l.Certificate()}})
	must(t, err)
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Store(true)
		fmt.Fprint(w, config("liar"))
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	f.Run("scale", "Worker", "2", "--yes", "--no-wait")
	f.awaitOutput("certificate", "why", victim)
	_, err = os.Stat(f.path(victim, "etc/kind"))
	must(t, equal(os.IsNotExist(err) && !asked.Load(), true))
	must(t, equal(f.read(master, "etc/kind"), "master"))
}

// joins reports whether a member with these keys gets into a node's gossip.
func (f fleet) joins(with *harness.Impostor, node string) bool {
	f.T.Helper()
	conf := memberlist.DefaultLocalConfig()
	conf.Name, conf.Label, conf.SecretKey = "guest#1", with.Config.ClusterID, with.Keyring.Gossip[0]
	conf.BindAddr, conf.BindPort, conf.LogOutput = f.primary+".250", 0, io.Discard
	list, err := memberlist.Create(conf)
	must(f.T, err)
	defer func() { _ = list.Shutdown() }()
	joined, _ := list.Join([]string{f.Node(node).Addresses["ctlplane"] + ":7846"})
	_ = list.Leave(time.Second)
	return joined > 0
}

func TestARemovedNodeIsShutOut(t *testing.T) {
	f := start(t)
	f.Apply(f.openshift(1, 1, 3))
	coordinator, endpoint := f.coordinator(), "https://"+f.Node("demo-bootstrap-0").Addresses["ctlplane"]+":49500/config/worker"
	l := f.takeOver(thief, coordinator)
	must(t, equal(f.joins(l.Impostor, victim), true))

	f.Run("remove", thief, "--yes")
	_, err := l.Dial(coordinator)
	harness.Contains(t, fmt.Sprint(err), "403")
	l.await("is hung up on", func() bool { return l.hungUp })
	f.awaitOutput("ended the rotation", "events")
	f.Eventually("its gossip key is of no use", func() error { return equal(f.joins(l.Impostor, victim), false) })
	must(t, equal(strings.HasPrefix(l.Request(wire.EndpointName, http.MethodGet, endpoint, ""), "200"), false))
	present := f.Impersonate(victim)
	must(t, equal(f.joins(present, victim), true))
	l.locked(func() {
		for _, down := range l.told {
			if down.Keyring != nil && slices.ContainsFunc(down.Keyring.Gossip, func(key []byte) bool { return bytes.Equal(key, present.Keyring.Gossip[0]) }) {
				t.Error("the removed node was sent the new key")
			}
		}
	})
	f.Stop(syscall.SIGKILL)
	f.Serve()
	_, err = l.Dial(coordinator)
	harness.Contains(t, fmt.Sprint(err), "403")
}
