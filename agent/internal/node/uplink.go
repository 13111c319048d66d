package node

import (
	"bytes"
	"context"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/uplink"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

const membersPerMessage = 1000

// keepUplink holds the uplink open until ctx ends.
func (n *node) keepUplink(ctx context.Context) {
	backoff := retry.Backoff{First: 100 * time.Millisecond}
	for {
		var failure error
		var trouble string
		for _, address := range n.coordinators() {
			conn, err := n.dialer.Open(ctx, address, n.certificate)
			if err == nil {
				slog.Info("uplink open", "coordinator", address)
				n.noteTrouble("")
				opened, s := time.Now(), &session{node: n}
				err = link.End[wire.Down, wire.Up]{MaxIn: wire.MaxDown, Receive: s.receive, Next: s.next, Wake: n.send}.Run(ctx, conn)
				if time.Since(opened) > time.Second {
					backoff.Reset()
				}
				failure, trouble = err, "the uplink closed: "+err.Error()
				break
			}
			if failure == nil {
				failure = err
				_, trouble = uplink.Explain(address, err)
			}
		}
		if ctx.Err() == nil {
			n.noteTrouble(trouble)
		}
		if !pause(ctx, &backoff, failure) {
			return
		}
	}
}

// coordinators returns the address that the node was last told, then the one in its config, which an operator can edit.
func (n *node) coordinators() (addresses []string) {
	n.locked(func() {
		if a := n.assigned.Assignment; a != nil {
			addresses = []string{a.Coordinator}
		}
	})
	return slices.Compact(append(addresses, n.config.Coordinator))
}

// session is one uplink. The node's mutex guards its fields.
type session struct {
	*node
	greeted, witness bool
	sentSummary      []byte
	sentReport       wire.Report
}

func (s *session) next() *wire.Up {
	s.mu.Lock()
	defer s.mu.Unlock()
	var up wire.Up
	if !s.greeted {
		s.greeted, up.Hello = true, &wire.Hello{AssignmentID: s.assigned.ID}
	}
	if !bytes.Equal(s.sentSummary, s.signed) {
		s.sentSummary, up.Summary = s.signed, s.signed
	}
	if report := s.report; !reflect.DeepEqual(s.sentReport, report) {
		s.sentReport, up.Report = report, &report
	}
	if s.witness {
		up.Heard = s.gossip.Changes(membersPerMessage)
	}
	if reflect.ValueOf(up).IsZero() {
		return nil
	}
	return &up
}

// receive stores what it gets before acting on it, so the node never runs on something that a reboot would take away.
func (s *session) receive(down wire.Down) error {
	if down == (wire.Down{}) {
		return nil
	}
	if down.Directory != nil {
		if err := s.dir.Save(directoryFile, down.Directory); err != nil {
			return err
		}
	}
	fresh := assigned{down.AssignmentID, down.Assignment}
	if down.Assignment != nil {
		if err := s.dir.Save(assignmentFile, fresh); err != nil {
			return err
		}
	}
	s.locked(func() {
		if down.Directory != nil {
			s.directory = down.Directory
		}
		if down.Assignment != nil {
			s.assigned = fresh
		}
		if down.Witness {
			s.witness = true
			s.gossip.Rewind()
		}
		s.heardSequence = max(s.heardSequence, down.Sequence)
	})
	s.look.Ring()
	s.send.Ring()
	return nil
}
