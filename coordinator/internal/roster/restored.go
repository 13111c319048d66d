package roster

import (
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// unknownSettings are those of a node that may have been changed after a backup was taken.
const unknownSettings = "unknown"

// Restored returns a backup's record as far as it can still be trusted.
func (r Record) Restored(now time.Time) Record {
	if r.Removed {
		return r
	}
	if r.Turn, r.CloudError = (rollout.Turn{}), ""; r.Spent {
		return r
	}
	// The token may have reached a server, and been spent, since.
	r.Settings, r.HadServer, r.Rebooted, r.Agent = unknownSettings, !r.Adopted, time.Time{}, nil
	// A playbook that was under way may have succeeded since, and must not be run on an installed host.
	r.Pending = Newness{}
	if r.TokenExpires.After(now) {
		r.TokenExpires = now
	}
	return r
}

// Astray reports whether nobody knows which settings the node runs on. It is sent none until it follows a template again.
func (n *Node) Astray() bool { return n.Settings == unknownSettings }

// Recognise takes in a server that was made after the backup. It returns nil if the roster knows that life, or a later one.
// A name that is new is listed from the next Want.
func (r *Roster) Recognise(id wire.Identity, machine provider.Server, now time.Time) *Node {
	n := r.nodes[id.Node]
	if n == nil {
		n = &Node{Record: Record{Name: id.Node}}
		r.nodes[n.Name] = n
	} else if id.Generation < n.Generation || (id.Generation == n.Generation && !n.Removed) {
		return nil
	}
	record := n.Record
	record.Generation, record.Removed, record.Settings, record.Life = id.Generation, false, unknownSettings, Life{Found: true, TokenExpires: now}
	*n = Node{Record: record, Role: n.Role, Template: n.Template, Latest: n.Latest, Floor: n.Floor, fromStore: true, vouched: now}
	n.SetMachine(machine, now)
	return n
}

// Certify binds the key of a certificate that was issued after the backup.
func (n *Node) Certify(key []byte, now time.Time) {
	n.PublicKey, n.Enrolled, n.vouched, n.Refusal = key, now, now, nil
}

// HeldPhase is that of a node which a restored spec does not have, and which nothing deletes yet.
func (n *Node) HeldPhase() string {
	switch {
	case n.Unreachable:
		return client.Unreachable
	case !n.Reported():
		return client.Booting
	}
	return n.Summary.State.String()
}
