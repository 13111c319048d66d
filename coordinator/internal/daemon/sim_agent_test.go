package daemon

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/manager/uplinks"
	"github.com/muster/muster/internal/wire"
)

const (
	// silence is how long the gate keeps an uplink that carries nothing, and suspicion how long gossip takes to call a member dead.
	silence   = 15 * time.Second
	suspicion = 8 * time.Second
	stepsTake = 2 * time.Second
)

// agentModel is one server's agent, as far as the coordinator can tell. The real one is in another tree, which this cannot import.
type agentModel struct {
	w        *world
	serverID string
	config   wire.AgentConfig
	id       wire.Identity
	key      ed25519.PrivateKey
	booted   time.Time
	gone     bool
	// Until these times it is powered off, cannot reach the coordinator, and cannot reach its peers.
	off, cut, isolated time.Time

	enrolled   bool
	enrolledAt time.Time
	// onRecord means that a coordinator has accepted its key since the store was last lost or restored.
	onRecord  bool
	chain     [][]byte
	keyring   wire.Keyring
	hello     wire.Hello
	container int
	settings  int
	addresses []netip.Addr
	readyAt   time.Time
	service   serviceModel
	machine   machineModel
	updater   updaterModel
	// userData is what it booted with. A rebuild brings another, and with it another agent.
	userData any
	// installed is the truth, and remembers is the agent's record of it.
	installed time.Time
	remembers bool
	summary   wire.Summary
	// signed has every summary, oldest first.
	signed [][]byte

	uplink *uplinkModel
	// gossip is what its peers hold of it, and gossiped when they last heard from it.
	gossip   wire.Member
	gossiped time.Time
	// toldInstalled is the last coordinator to get a summary that says so.
	toldInstalled *coordinatorProcess
}

// uplinkModel loses messages only as a connection does: all from some point on.
type uplinkModel struct {
	*uplinks.Uplink
	to      *coordinatorProcess
	hungUp  chan struct{}
	broken  time.Time
	greeted bool
	sent    int // how many summaries
	replies []wire.Reply
	// reported is the last report, as text.
	reported string
	// relayed is nil unless the agent is a witness.
	relayed map[*agentModel]wire.Member
}

var agentConfig = regexp.MustCompile(`(?m)^\{"version".*`)

// bootAgents starts an agent from the user-data of each server that has become active, and stops those whose servers are gone.
func (w *world) bootAgents() {
	servers := w.cloud.Objects("servers")["servers"]
	for _, a := range w.agents {
		server := withID(servers, a.serverID)
		a.gone = a.gone || server == nil || server["user_data"] != a.userData
		if !a.gone {
			a.follow(server)
		}
	}
	for _, s := range servers {
		if s["status"] != "ACTIVE" || slices.ContainsFunc(w.running(), func(a *agentModel) bool { return s["id"] == a.serverID }) {
			continue
		}
		packed, err := base64.StdEncoding.DecodeString(s["user_data"].(string))
		must(w.t, err)
		reader, err := gzip.NewReader(bytes.NewReader(packed))
		must(w.t, err)
		userData, err := io.ReadAll(reader)
		must(w.t, err)
		a := &agentModel{w: w, serverID: s["id"].(string), userData: s["user_data"], booted: time.Now(), off: time.Now().Add(stepsTake)}
		must(w.t, json.Unmarshal(agentConfig.Find(userData), &a.config))
		a.id = wire.Identity{Node: a.config.Node, Generation: a.config.Generation}
		_, a.key, err = ed25519.GenerateKey(nil)
		must(w.t, err)
		a.follow(s)
		w.note("%s boots on %s", a.id, a.serverID)
		w.checkBoot(a)
		w.agents = append(w.agents, a)
	}
}

func (w *world) running() []*agentModel {
	return slices.DeleteFunc(slices.Clone(w.agents), func(a *agentModel) bool { return a.gone })
}

// befall has an event happen to a node, or to all.
func (w *world) befall(e event) {
	agents, until := w.running(), time.Now().Add(e.span)
	if len(agents) > 0 && e.move != cutUplinks {
		agents = agents[e.pick%len(agents):][:1]
	}
	for _, a := range agents {
		w.strike(e.move, a.id.String()+" for "+e.span.String())
		switch e.move {
		case install:
			if a.installed.IsZero() && time.Now().After(a.off) {
				a.installed, a.remembers = time.Now(), true
			}
		case reboot:
			a.restart(until)
		case isolate:
			a.isolated, a.cut = later(a.isolated, until), later(a.cut, until)
		default:
			a.cut = later(a.cut, until)
		}
	}
}

func (a *agentModel) turn() {
	if a.w.plant.agent != nil {
		a.w.plant.agent(a)
	}
	now := time.Now()
	on := !a.gone && now.After(a.off)
	if on {
		a.turnService()
		a.turnUpdater()
		a.summarise()
	} else {
		a.cutScript()
	}
	if on && now.After(a.isolated) && len(a.signed) > 0 {
		if a.gossiped = now; a.w.roll("gossip "+a.id.Node, 2) == 0 || !a.gossip.Alive {
			a.gossip = wire.Member{Peer: wire.Peer{Identity: a.id}, Alive: true, Summary: a.signed[len(a.signed)-1]}
		}
	} else if now.Sub(a.gossiped) > suspicion {
		a.gossip.Alive = false
	}

	reaches := on && now.After(a.cut)
	if a.uplink == nil && reaches && a.w.process.alive() && a.w.roll("dial "+a.id.Node, 2) == 0 {
		a.dial(a.w.process)
	}
	u := a.uplink
	if u == nil {
		return
	}
	if u.broken.IsZero() && (!reaches || u.to.deposed() || a.w.hits(lose, a.id.Node, 8)) {
		u.broken = now
	}
	switch {
	case !u.to.alive() || len(u.hungUp) > 0 || (!u.broken.IsZero() && now.Sub(u.broken) >= silence):
		u.Close()
		a.uplink = nil
	case !u.broken.IsZero():
		u.Next()
	default:
		a.send(u)
		if down := u.Next(); down != nil && u.to.alive() {
			a.receive(u, down)
		}
	}
}

func (a *agentModel) summarise() {
	s := wire.Summary{Sequence: a.summary.Sequence, Assignment: a.hello.AssignmentID, New: !a.remembers, Addresses: a.addresses,
		Container: wire.NodeContainer{State: wire.Absent}}
	if time.Now().After(a.readyAt) && len(a.addresses) > 0 && a.service.waitsIn == "" && a.machine.flavor != flavors[unfit] {
		s.State = wire.Ready
	}
	if s.Assignment == 0 || reflect.DeepEqual(s, a.summary) {
		return
	}
	s.Sequence++
	signed, err := s.Sign(a.config.ClusterID, a.id, a.key)
	must(a.w.t, err)
	a.summary, a.signed = s, append(a.signed, signed)
}

// dial makes the calls that the gate makes for an agent.
func (a *agentModel) dial(p *coordinatorProcess) {
	if p.State.CA.ClusterID != a.config.ClusterID {
		return // it does not trust this coordinator's certificate
	}
	if !a.enrolled {
		enrolment := wire.Enrolment{Identity: a.id, Token: a.config.Token, PublicKey: a.key.Public().(ed25519.PublicKey), Servers: []string{a.serverID}}
		chain, err := p.Uplinks.Enrol(enrolment, netip.Addr{})
		if a.chain, a.enrolled = chain, err == nil && p.alive() && !a.w.hits(lose, "enrolment of "+a.id.Node, 2); !a.enrolled {
			return
		}
		a.onRecord, a.enrolledAt = true, time.Now()
	}
	certificates, err := x509.ParseCertificates(slices.Concat(a.chain...))
	must(a.w.t, err)
	pass, err := p.Uplinks.Admit(certificates)
	if err != nil {
		return
	}
	u := &uplinkModel{to: p, hungUp: make(chan struct{}, 1)}
	if u.Uplink, err = p.Uplinks.Attach(pass, func() { u.hungUp <- struct{}{} }); err == nil {
		a.uplink = u
	}
}

func (a *agentModel) send(u *uplinkModel) {
	up := wire.Up{Replies: u.replies, KeyringID: a.keyring.ID()}
	if !u.greeted {
		up.Hello = new(a.hello)
	}
	if u.sent < len(a.signed) {
		up.Summary = a.signed[len(a.signed)-1]
		a.deliver(u, up.Summary)
	}
	a.reportService(u, &up)
	u.greeted, u.sent, u.replies = true, len(a.signed), nil
	for _, peer := range a.w.agents {
		if was := u.relayed[peer]; u.relayed != nil && (was.Alive != peer.gossip.Alive || !bytes.Equal(was.Summary, peer.gossip.Summary)) {
			u.relayed[peer], up.Heard = peer.gossip, append(up.Heard, peer.gossip)
			peer.deliver(u, peer.gossip.Summary)
		}
	}
	must(a.w.t, u.Receive(up))
	if len(a.signed) > 0 && a.w.hits(repeat, a.id.Node, 6) {
		up.Hello, up.Summary = nil, a.signed[a.w.roll("old "+a.id.Node, len(a.signed))]
		must(a.w.t, u.Receive(up))
	}
}

// deliver notes that one of the agent's summaries reaches a coordinator.
func (a *agentModel) deliver(u *uplinkModel, signed []byte) {
	if summary, err := wire.ParseSummary(signed); err == nil && !summary.New {
		a.toldInstalled = u.to
	}
}

func (a *agentModel) receive(u *uplinkModel, down *wire.Down) {
	if down.Assignment != nil {
		given, had := down.Assignment, a.settings
		a.w.checkAssignment(a, given)
		a.service.workload = given.Workload
		if a.hello.AssignmentID == 0 || a.settings != had { // no step reads the rest
			a.readyAt = time.Now().Add(stepsTake)
		}
		a.hello = wire.Hello{AssignmentID: down.AssignmentID, EtcdIndex: given.EtcdIndex,
			Retries: given.Retries, Marks: given.Marks, Agent: given.Agent}
	}
	if down.Directory != nil && len(a.addresses) == 0 {
		a.addresses = slices.Collect(maps.Values(down.Directory.Addresses))
	}
	if down.Directory != nil {
		a.service.directory = *down.Directory
	}
	if down.Witness {
		u.relayed = map[*agentModel]wire.Member{}
	}
	if down.Keyring != nil {
		a.keyring = *down.Keyring
	}
	if down.Chain != nil {
		a.chain = down.Chain
	}
	for _, request := range down.Requests {
		reply := wire.Reply{ID: request.ID}
		if request.Ping != nil && slices.ContainsFunc(a.w.agents, func(peer *agentModel) bool {
			return peer.id == request.Ping.Identity && time.Since(peer.gossiped) <= tick
		}) {
			reply.Output = []string{wire.Pong}
		}
		a.carryOut(request, &reply)
		u.replies = append(u.replies, reply)
	}
}
