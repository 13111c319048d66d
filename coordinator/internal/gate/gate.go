// Package gate is the coordinator's port for nodes: a first boot's fetches, the agent's download, enrolment and the uplinks.
package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"github.com/muster/muster/coordinator/internal/doorman"
	"github.com/muster/muster/coordinator/internal/pki"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/coordinator/internal/firstboot"
	"github.com/muster/muster/coordinator/internal/manager/uplinks"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	maxEnrolment    = 16 << 10
	requestTimeout  = 30 * time.Second
	downloadTimeout = 15 * time.Minute
)

// Gate serves nodes. None of the operator's API is behind it.
type Gate struct {
	state  *state.State
	nodes  *uplinks.Manager
	server *http.Server
	// certificate is for every host that the gate has been given.
	certificate pki.ServerCertificate
	// hangUp ends the uplinks, which the server no longer tracks once they are WebSockets.
	hangUp context.CancelFunc
	open   sync.RWMutex // each uplink holds it for reading

	mu sync.Mutex // guards the rest
	// After a move the earlier listeners stay open, for servers whose user-data names them.
	listeners map[string]net.Listener
	closed    bool
}

// New returns a gate that listens nowhere yet.
func New(s *state.State, nodes *uplinks.Manager, agents *release.Offer) *Gate {
	g := &Gate{state: s, nodes: nodes, listeners: map[string]net.Listener{}}
	var life context.Context
	life, g.hangUp = context.WithCancel(context.Background())
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+wire.AgentPath+"{sum}", func(w http.ResponseWriter, r *http.Request) { agents.Serve(w, r, r.PathValue("sum")) })
	routes.HandleFunc(firstboot.Route, g.firstBoot(agents))
	routes.HandleFunc("POST "+wire.EnrolPath, g.enrol)
	routes.HandleFunc("GET "+wire.UplinkPath, func(w http.ResponseWriter, r *http.Request) { g.uplink(life, w, r) })
	g.server = doorman.New(maxConnections, maxConnectionsEach).Server(routes)
	g.server.ReadTimeout, g.server.WriteTimeout, g.server.IdleTimeout = requestTimeout, downloadTimeout, requestTimeout
	return g
}

// Close returns once no uplink is left.
func (g *Gate) Close() {
	g.server.Close()
	g.hangUp()
	g.open.Lock()
	defer g.open.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	for _, listener := range g.listeners {
		listener.Close()
	}
}

func (g *Gate) enrol(w http.ResponseWriter, r *http.Request) {
	var enrolment wire.Enrolment
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxEnrolment)).Decode(&enrolment); err != nil {
		http.Error(w, fmt.Sprintf("the enrolment is malformed, or has more than %d KiB", maxEnrolment>>10), http.StatusBadRequest)
		return
	}
	chain, err := g.nodes.Enrol(enrolment, doorman.AddressOf(r.RemoteAddr))
	if err != nil {
		refuse(w, err)
		return
	}
	_ = json.NewEncoder(w).Encode(wire.Enrolled{Chain: chain})
}

func refuse(w http.ResponseWriter, err error) {
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		w.WriteHeader(http.StatusForbidden)
		_ = json.NewEncoder(w).Encode(refusal)
		return
	}
	slog.Error("cannot serve a node", "error", err)
	http.Error(w, "try again", http.StatusServiceUnavailable)
}

func (g *Gate) uplink(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	g.open.RLock()
	defer g.open.RUnlock()
	if len(r.TLS.PeerCertificates) == 0 {
		http.Error(w, "the uplink needs a node's certificate", http.StatusUnauthorized)
		return
	}
	pass, err := g.nodes.Admit(r.TLS.PeerCertificates)
	if err != nil {
		refuse(w, err)
		return
	}
	if refusal := wire.CheckProtocols(r.Header, wire.SayProtocols(w.Header())); refusal != nil {
		g.nodes.Refused(pass.Identity, refusal)
		refuse(w, refusal)
		return
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	// The request's goroutine has a large stack from the handshake, and each node would keep one.
	go g.converse(ctx, pass, conn)
}

func (g *Gate) converse(ctx context.Context, pass uplinks.Pass, conn *websocket.Conn) {
	g.open.RLock()
	defer g.open.RUnlock()
	defer func() { _ = conn.CloseNow() }()
	if ctx.Err() != nil {
		return // the gate has closed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l, err := g.nodes.Attach(pass, cancel)
	if err != nil {
		return
	}
	defer l.Close()
	err = link.End[wire.Up, wire.Down]{MaxIn: wire.MaxUp, Vet: newVet(), Receive: l.Receive, Next: l.Next, Wake: l.Wake()}.Run(ctx, conn)
	if errors.Is(err, link.ErrRefused) {
		slog.Warn("uplink closed", "node", pass.Node, "cause", text.Line(err.Error(), 200))
	} else {
		slog.Debug("uplink closed", "node", pass.Node, "cause", err)
	}
}
