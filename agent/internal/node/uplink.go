package node

import (
	"bytes"
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/agent/internal/stream"
	"github.com/muster/muster/agent/internal/uplink"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// keepUplink holds the uplink open until ctx ends.
func (n *node) keepUplink(ctx context.Context) {
	backoff := retry.Backoff{First: 100 * time.Millisecond}
	for {
		var trouble string
		conn, address, failure := n.dialer.Open(ctx, n.coordinators(), *n.certificate())
		if failure == nil {
			slog.Info("uplink open", "coordinator", address)
			n.noteTrouble("")
			n.reachedAt(address)
			opened := time.Now()
			failure = n.converse(ctx, conn, address)
			n.gossip.SetCoordinator("")
			if time.Since(opened) > time.Second {
				backoff.Reset()
			}
			trouble = "the uplink closed: " + failure.Error()
		} else {
			_, trouble = uplink.Explain(address, failure)
		}
		if ctx.Err() == nil {
			n.noteTrouble(trouble)
		}
		if !pause(ctx, &backoff, failure) {
			return
		}
	}
}

// session is one uplink. The node's mutex guards its fields, but for unsaved, which is receive's own.
type session struct {
	*node
	address                    string
	greeted, answered, witness bool
	sentRebooting              bool
	sentKeyring                uint64
	sentSummary                []byte
	sentReport                 wire.Report
	sentOffers                 map[string][]byte
	replies                    []wire.Reply
	// streams are by the id of the request that opened each.
	streams map[uint64]*stream.Stream
	// unsaved is an assignment that the disk has yet to take, and trouble says why.
	unsaved *assigned
	trouble string
}

// converse returns once the uplink has closed, and the requests that came on it have ended.
func (n *node) converse(ctx context.Context, conn *websocket.Conn, address string) error {
	ctx, cancel := context.WithCancel(ctx)
	var requests sync.WaitGroup
	defer requests.Wait()
	defer cancel()
	s := &session{node: n, address: address, streams: map[uint64]*stream.Stream{}}
	n.locked(func() { n.session = s })
	receive := func(down wire.Down) error {
		for _, request := range down.Requests {
			err := s.openStream(ctx, request)
			requests.Go(func() { s.answer(ctx, request, err) })
		}
		return s.receive(down)
	}
	err := link.End[wire.Down, wire.Up]{MaxIn: wire.MaxDown, Receive: receive, Next: s.next, Wake: n.send}.Run(ctx, conn)
	n.locked(func() {
		if s.sentRebooting {
			n.rebootAnnounced.Ring()
		}
	})
	return err
}

func (s *session) next() *wire.Up {
	s.mu.Lock()
	defer s.mu.Unlock()
	var up wire.Up
	if len(s.replies) > 0 { // one at a time, as each can be large
		up.Replies, s.replies = s.replies[:1], s.replies[1:]
	}
	if !s.greeted {
		s.greeted, up.Hello = true, &wire.Hello{AssignmentID: s.assigned.ID, HostsID: s.hostsTable.ID}
		if a := s.assigned.Assignment; a != nil {
			up.Hello.Incomplete = s.assigned.Level < wire.Level
			up.Hello.EtcdIndex, up.Hello.Retries, up.Hello.Marks, up.Hello.Agent = a.EtcdIndex, a.Retries, a.Marks, a.Agent
		}
	}
	id := s.keyring.ID()
	if s.keyringUnsaved { // the node must not count as safe from an earlier root
		id = s.keyring.IDWithoutRoots()
	}
	if id != s.sentKeyring {
		s.sentKeyring, up.KeyringID = id, id
	}
	if !bytes.Equal(s.sentSummary, s.signed) {
		s.sentSummary, up.Summary = s.signed, s.signed
	}
	report := s.report
	report.Trouble = s.trouble
	if !reflect.DeepEqual(s.sentReport, report) {
		s.sentReport, up.Report = report, &report
	}
	if s.offers != nil && !reflect.DeepEqual(s.sentOffers, s.offers) {
		s.sentOffers, up.Offers = s.offers, s.offers
	}
	if s.rebooting && !s.sentRebooting {
		s.sentRebooting, up.Rebooting = true, true
	}
	if s.witness {
		up.Heard = s.gossip.Changes(wire.MaxHeard)
	}
	if reflect.ValueOf(up).IsZero() {
		return nil
	}
	return &up
}

// receive stores an assignment before acting on it, so the node never runs on something that a reboot would take away.
// If that fails, each heartbeat tries again.
func (s *session) receive(down wire.Down) error {
	if reflect.ValueOf(down).IsZero() && s.unsaved == nil {
		return nil
	}
	s.locked(func() { s.answered = s.answered || down.Directory != nil })
	if s.upgrader.onTrial() { // it is judged on what the node had; the next uplink brings the rest again
		down.Assignment, down.Directory, down.Hosts = nil, nil, nil
	}
	s.takeKeys(down)
	if err := s.takeHosts(down); err != nil {
		return err
	}
	if down.Directory != nil {
		lasting := *down.Directory
		lasting.Invitation = nil
		s.saveOrLog(directoryFile, "the directory", &lasting) // one comes with every uplink
	}
	if down.Assignment != nil {
		s.unsaved = &assigned{ID: down.AssignmentID, Assignment: down.Assignment, Level: wire.Level}
	}
	var failure error
	if s.unsaved != nil {
		failure = s.dir.Save(assignmentFile, s.unsaved)
	}
	s.locked(func() {
		if down.Directory != nil {
			s.directory = down.Directory
		}
		if failure != nil && s.trouble == "" {
			slog.Error("cannot record the assignment", "error", failure)
			s.trouble = "cannot take up its assignment: " + failure.Error()
		} else if failure == nil && s.unsaved != nil {
			s.assigned, s.unsaved, s.trouble = *s.unsaved, nil, ""
		}
		if down.Witness {
			s.witness = true
			s.gossip.Rewind()
		}
		if held, err := wire.ParseSummary(down.Held); err == nil && !bytes.Equal(down.Held, s.signed) {
			s.usedSequence = max(s.usedSequence, held.Sequence)
		}
	})
	s.look.Ring()
	s.send.Ring()
	return nil
}

const hostsFile = "hosts"

// takeHosts follows a message's changes to the hosts block. After an error, the next uplink brings what is missing.
func (n *node) takeHosts(down wire.Down) (err error) {
	if down.Hosts == nil && down.Directory == nil {
		return nil
	}
	var table wire.HostsTable
	directory := down.Directory
	n.locked(func() {
		table = n.hostsTable
		if directory == nil {
			directory = n.directory
		}
	})
	for _, change := range down.Hosts {
		table, err = table.After(change)
		if err != nil {
			return err
		}
	}
	n.locked(func() { n.hostsTable = table })
	if down.Hosts != nil {
		n.saveOrLog(hostsFile, "the hosts table", table)
	}
	n.hosts.Set(table, directory)
	return nil
}
