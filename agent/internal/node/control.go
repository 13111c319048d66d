package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/muster/muster/internal/unixsock"
	"github.com/muster/muster/internal/wire"
)

const controlSocket = wire.AgentStateDir + "/agent.sock"

// Snapshot is what a running agent knows, for the commands on the node. It holds no secret.
type Snapshot struct {
	Status  Status   `json:"status"`
	Facts   Facts    `json:"facts"`
	Members []Member `json:"members"`
}

// Status is the output of "muster-agent status".
type Status struct {
	wire.Identity
	Role  string `json:"role"`
	State string `json:"state"`
	// Uplink is "open", or why it is not.
	Uplink string `json:"uplink"`
	wire.Report
}

// Facts is the output of "muster-agent facts".
type Facts struct {
	Addresses map[string]netip.Addr `json:"addresses"`
	Container wire.NodeContainer    `json:"container"`
	New       bool                  `json:"new"`
}

// Member is one line of "muster-agent members". Its facts are as heard: only the coordinator can check their signatures.
type Member struct {
	wire.Peer
	Alive bool   `json:"alive"`
	State string `json:"state"`
	Facts
}

func factsOf(summary wire.Summary, networks []wire.Network) Facts {
	if summary.Container.State == "" {
		summary.Container.State = wire.Unknown
	}
	return Facts{summary.AddressesOn(networks), summary.Container, summary.New}
}

func (n *node) snapshot() Snapshot {
	s := Snapshot{Status: Status{Identity: n.config.Identity(), State: "enrolling", Uplink: "open"}, Members: []Member{}}
	var networks []wire.Network
	n.locked(func() {
		if a := n.assigned.Assignment; a != nil {
			s.Status.Role, s.Status.State, networks = a.Role, n.summary.State.String(), a.Networks
		}
		if n.uplinkTrouble != "" {
			s.Status.Uplink = n.uplinkTrouble
		}
		s.Status.Report, s.Facts = n.report, factsOf(n.summary, networks)
	})
	for _, member := range n.gossip.Members() {
		summary, _ := wire.ParseSummary(member.Summary) // a member may have none yet
		s.Members = append(s.Members, Member{member.Peer, member.Alive, summary.State.String(), factsOf(summary, networks)})
	}
	return s
}

func (n *node) serveControl(root string) (stop func(), err error) {
	listener, err := unixsock.Listen(filepath.Join(root, controlSocket))
	if err != nil {
		return nil, err
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(n.snapshot())
	})}
	go func() { _ = server.Serve(listener) }()
	return func() { server.Close() }, nil
}

// Ask returns what the agent that runs below root knows.
func Ask(ctx context.Context, root string) (Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var s Snapshot
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent/", nil)
	if err != nil {
		return s, err
	}
	response, err := unixsock.Client(filepath.Join(root, controlSocket)).Do(request)
	if err != nil {
		return s, fmt.Errorf("cannot reach the agent (%w): check that it runs, and ask as its user", errors.Unwrap(err))
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&s)
	return s, err
}
