package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"github.com/muster/muster/agent/internal/uplink"
	"github.com/muster/muster/internal/retry"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster/muster/internal/unixsock"
	"github.com/muster/muster/internal/wire"
)

const (
	controlSocket = wire.AgentStateDir + "/agent.sock"
	askTimeout    = 10 * time.Second
)

// Snapshot is what a running agent knows, for the commands on the node. It holds no secret.
type Snapshot struct {
	Status  Status   `json:"status"`
	Facts   Facts    `json:"facts"`
	Members []Member `json:"members"`
	// Coordinator is where the uplink last opened, and Tried why it cannot open at an address that was suggested.
	Coordinator string `json:"coordinator,omitempty"`
	Tried       string `json:"tried,omitempty"`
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
		if n.session != nil {
			s.Coordinator = n.session.address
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
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var tried string
		if address := r.URL.Query().Get(suggestionKey); address != "" {
			if err := n.gossip.Suggest(address); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			ctx, cancel := context.WithTimeout(r.Context(), askTimeout/2)
			defer cancel()
			if err := n.dialer.Try(ctx, address); err != nil {
				_, tried = uplink.Explain(address, err)
			}
		}
		s := n.snapshot()
		s.Tried = tried
		_ = json.NewEncoder(w).Encode(s)
	})}
	go func() { _ = server.Serve(listener) }()
	return func() { server.Close() }, nil
}

// suggestionKey, in a request's query, has an address at which to look for the coordinator.
const suggestionKey = "coordinator"

// Redirect has the agent that runs below root look for the coordinator at an address too. It returns where the uplink is open,
// once it is. ctx must have a deadline.
func Redirect(ctx context.Context, root, address string) (string, error) {
	var s Snapshot
	for pause := (retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}); pause.Wait(ctx) == nil; {
		now, err := ask(context.WithoutCancel(ctx), root, url.Values{suggestionKey: {address}})
		if err != nil || now.Status.Uplink == "open" {
			return now.Coordinator, err
		}
		s = now
	}
	return "", fmt.Errorf("the uplink has not opened (%s): check that the daemon runs there, and that its port is open to this node", cmp.Or(s.Tried, s.Status.Uplink))
}

// Ask returns what the agent that runs below root knows.
func Ask(ctx context.Context, root string) (Snapshot, error) { return ask(ctx, root, nil) }

func ask(ctx context.Context, root string, query url.Values) (Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var s Snapshot
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent/?"+query.Encode(), nil)
	if err != nil {
		return s, err
	}
	response, err := unixsock.Client(filepath.Join(root, controlSocket)).Do(request)
	if err != nil {
		return s, fmt.Errorf("cannot reach the agent (%w): check that it runs, and ask as its user", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal, _ := io.ReadAll(response.Body)
		return s, errors.New(strings.TrimSpace(string(refusal)))
	}
	err = json.NewDecoder(response.Body).Decode(&s)
	return s, err
}
