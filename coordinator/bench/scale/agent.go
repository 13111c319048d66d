//go:build bench

package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// agent enrols and holds a real uplink. It has no gossip and no steps: it is ready once it knows its addresses, and has its files.
type agent struct {
	config wire.AgentConfig
	key    ed25519.PrivateKey
	tls    *tls.Config
	wake   bell.Bell

	mu    sync.Mutex // guards the rest
	hello wire.Hello
	// directory is the last one, and awaited is what the last assignment's templates wait for.
	directory *wire.Directory
	awaited   string
	summary   wire.Summary
	signed    []byte
	unsent    *wire.Up
	replies   []wire.Reply
}

func runAgent(ctx context.Context, config wire.AgentConfig) {
	a := &agent{config: config, wake: bell.New(), tls: &tls.Config{RootCAs: x509.NewCertPool(), ServerName: wire.CoordinatorName, MinVersion: tls.VersionTLS13}}
	a.tls.RootCAs.AppendCertsFromPEM([]byte(config.RootCA))
	_, a.key, _ = ed25519.GenerateKey(nil) // cannot fail
	// The same pauses as the real agent's.
	for pause := (retry.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second}); ctx.Err() == nil; _ = pause.Wait(ctx) {
		if a.tls.Certificates == nil && a.enrol(ctx) != nil {
			continue
		}
		if a.converse(ctx) {
			pause.Reset()
		}
	}
}

func (a *agent) identity() wire.Identity {
	return wire.Identity{Node: a.config.Node, Generation: a.config.Generation}
}

func (a *agent) client() *http.Client {
	from := net.Dialer{LocalAddr: &net.TCPAddr{IP: a.config.Addresses[0].AsSlice()}}
	return &http.Client{Transport: &http.Transport{DialContext: from.DialContext, TLSClientConfig: a.tls.Clone(), DisableKeepAlives: true}}
}

const attemptTimeout = 30 * time.Second

func (a *agent) enrol(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	body, err := json.Marshal(wire.Enrolment{Identity: a.identity(), Token: a.config.Token, PublicKey: a.key.Public().(ed25519.PublicKey)})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+a.config.Coordinator+wire.EnrolPath, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := a.client().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var enrolled wire.Enrolled
	if err := json.NewDecoder(response.Body).Decode(&enrolled); err != nil || len(enrolled.Chain) == 0 {
		return fmt.Errorf("the coordinator answered %s", response.Status)
	}
	a.tls.Certificates = []tls.Certificate{{Certificate: enrolled.Chain, PrivateKey: a.key}}
	return nil
}

// converse reports whether the uplink opened.
func (a *agent) converse(ctx context.Context) bool {
	opening, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	header := http.Header{}
	wire.SayProtocols(header)
	//nolint:bodyclose // the library closes it
	conn, _, err := websocket.Dial(opening, "https://"+a.config.Coordinator+wire.UplinkPath, &websocket.DialOptions{HTTPClient: a.client(), HTTPHeader: header})
	if err != nil {
		return false
	}
	a.mu.Lock()
	a.unsent = &wire.Up{Hello: new(a.hello), Summary: a.signed}
	a.mu.Unlock()
	_ = link.End[wire.Down, wire.Up]{MaxIn: wire.MaxDown, Receive: a.receive, Next: a.next, Wake: a.wake}.Run(ctx, conn)
	return true
}

var tableID = regexp.MustCompile(`"id":"(\d+)"`)

// hostsID reads only the start of a change: 5,000 agents in one process have no room for the table.
func hostsID(change []byte) (uint64, error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(change))
	if err != nil {
		return 0, err
	}
	start, _ := io.ReadAll(io.LimitReader(unpacked, 100)) // a fault shows as a missing id
	if found := tableID.FindSubmatch(start); found != nil {
		return strconv.ParseUint(string(found[1]), 10, 64)
	}
	return 0, fmt.Errorf("a change of the hosts starts with %q", start)
}

func (a *agent) receive(down wire.Down) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, request := range down.Requests {
		if request.Exec != nil { // every command succeeds at once
			a.replies = append(a.replies, wire.Reply{ID: request.ID, Chunk: &wire.Chunk{End: &wire.End{}}})
			a.wake.Ring()
		}
	}
	for _, change := range down.Hosts {
		a.hello.HostsID, err = hostsID(change)
		if err != nil {
			return err
		}
	}
	a.directory = cmp.Or(down.Directory, a.directory)
	if down.Assignment != nil {
		a.hello.AssignmentID = down.AssignmentID
		a.awaited = down.Assignment.Service().Awaited
		a.checkFiles(down.Assignment.Service())
	}
	waited := a.summary.State != wire.Ready && down.Directory != nil
	if a.directory == nil || (down.Assignment == nil && !waited) {
		return nil
	}
	state := wire.Ready
	if a.awaited != "" || a.directory.Awaited != "" {
		state = wire.Configuring
	}
	a.summary = wire.Summary{Sequence: a.summary.Sequence + 1, Assignment: a.hello.AssignmentID, State: state, New: true, Container: wire.NodeContainer{State: wire.Absent}}
	for _, address := range a.directory.Addresses {
		a.summary.Addresses = append(a.summary.Addresses, address)
	}
	a.signed, err = a.summary.Sign(a.config.ClusterID, a.identity(), a.key)
	report := wire.Report{AgentVersion: "simulated", Levels: wire.Levels{Agent: wire.Level, Assignment: wire.Level}}
	for _, step := range []string{"ports", "hosts", "kernel", "ignition", "firewall", "units"} {
		report.Steps = append(report.Steps, wire.StepReport{Name: step, State: wire.StepDone, Started: time.Now(), Finished: time.Now()})
	}
	a.unsent = &wire.Up{Summary: a.signed, Report: &report}
	a.wake.Ring()
	return err
}

// checkFiles counts the lines of a file that is for this node.
func (a *agent) checkFiles(w *wire.Workload) {
	if len(w.Files) > 0 && bytes.HasPrefix(w.Files[0].Contents, []byte(a.config.Node+"\n")) {
		linesReceived.Add(int64(bytes.Count(w.Files[0].Contents, []byte("\n"))))
	}
}

func (a *agent) next() (up *wire.Up) {
	a.mu.Lock()
	defer a.mu.Unlock()
	up, a.unsent = a.unsent, nil
	if len(a.replies) > 0 {
		up = cmp.Or(up, &wire.Up{})
		up.Replies, a.replies = a.replies, nil
	}
	return up
}
