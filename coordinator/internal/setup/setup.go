// Package setup decides which node may run a role's setup scripts, so that setup.first succeeds only once. It does no I/O.
//
// Each attempt needs a permit, which is stored before the node gets it. No other is given until the node has told how that attempt
// ended. Where that can no longer be learnt, the record is in doubt, and only the operator can say.
package setup

import (
	"fmt"

	"github.com/muster/muster/internal/wire"
)

// Record is what is stored of one role's setup.
type Record struct {
	// Done means that setup.first has succeeded.
	Done bool `json:"done,omitempty"`
	// Doubt says why nobody knows whether it has.
	Doubt string `json:"doubt,omitempty"`
	// Open is the permit whose outcome is still to come, and Holder the server that has it.
	Open   wire.Permit   `json:"open,omitzero"`
	Holder wire.Identity `json:"holder,omitzero"`
}

// Role is a role with setup scripts.
type Role struct {
	Name string
	// HasFirst means that it has setup.first, and Quorum that its other servers go one at a time.
	HasFirst, Quorum bool
	// Nodes are in the spec's order.
	Nodes []Node
}

// Node is one of its servers.
type Node struct {
	wire.Identity
	wire.Setup
	// Eligible means that it is wanted, and has been given the role's scripts.
	Eligible bool
	// Enrolled means that its agent has enrolled, or may have.
	Enrolled bool
	// Connected means that it would get a permit now, and Down that it has failed or is unreachable.
	Connected, Down bool
	// Going means that its server is being deleted now, and may still run.
	Going bool
}

func (n *Node) asks() bool { return n.Eligible && n.Asks && n.Connected }

func (n *Node) isSetUp() bool { return n.Outcome == wire.Succeeded }

func (n *Node) triedFirst() bool { return n.Part == wire.SetupFirst }

func (role Role) find(test func(*Node) bool) *Node {
	for i := range role.Nodes {
		if n := &role.Nodes[i]; test(n) {
			return n
		}
	}
	return nil
}

// AfterRestore returns a backup's record as far as it can be trusted. Anything may have run since.
func (r Record) AfterRestore() Record {
	if r.Done {
		return Record{Done: true}
	}
	return Record{Doubt: "the state was restored from a backup, and it may have run since"}
}

// Next returns the record once it has taken in what the nodes say. id is for a new permit, and is not 0.
func (r Record) Next(role Role, id uint64) Record {
	// No server is set up before the first is.
	if role.HasFirst && role.find((*Node).isSetUp) != nil {
		r.Done = true
	}
	r = r.closed(role)
	if r.Done {
		r.Doubt = ""
	}
	var next *Node
	part := wire.SetupFirst
	switch {
	case r.Open.ID != 0:
	case role.HasFirst && !r.Done:
		if r.Doubt == "" {
			next = role.founder()
		}
	case role.Quorum:
		part = wire.SetupOthers
		next = role.find(func(n *Node) bool { return n.asks() && !n.triedFirst() })
	}
	if next != nil && next.asks() {
		r.Open, r.Holder = wire.Permit{Part: part, ID: id}, next.Identity
	}
	return r
}

// closed returns the record without its permit, if that has had its use.
func (r Record) closed(role Role) Record {
	holder := role.find(func(n *Node) bool { return n.Identity == r.Holder })
	used := holder != nil && holder.Permit == r.Open.ID
	switch {
	case r.Open.ID == 0:
		return r
	case r.Open.Part == wire.SetupOthers:
		// That script may run twice, so a node that has gone or is held up elsewhere only loses its place in the line.
		waits := holder != nil && !used && holder.asks()
		runs := used && holder.Outcome == wire.Underway && (holder.Connected || !holder.Down)
		if waits || runs {
			return r
		}
	case holder == nil:
		r.Doubt = r.Holder.Node + " was told to run it, and its server has gone"
	case !used && !holder.Eligible:
		// A node that waits for its removal may never hear of the permit, and its turn may wait for the setup of another.
		r.Doubt = r.Holder.Node + " was told to run it, and has since lost its place in the role or its script"
	case !used || holder.Outcome == wire.Underway:
		return r
	case holder.Outcome == wire.CutShort:
		r.Doubt = "it was killed or cut short on " + r.Holder.Node
	}
	r.Open, r.Holder = wire.Permit{}, wire.Identity{}
	return r
}

// founder returns the node to run setup.first, or nil. One that has tried keeps the job, since it has what that attempt left.
func (role Role) founder() *Node {
	if tried := role.find(func(n *Node) bool { return n.triedFirst() && n.Eligible }); tried != nil {
		return tried
	}
	return role.find(func(n *Node) bool { return n.Eligible && (n.asks() || !n.Down) })
}

// PermitFor answers a node that asks. It needs none of the role's Nodes.
func (r Record) PermitFor(role Role, id wire.Identity, state wire.Setup) wire.Permit {
	waitsForFirst := role.HasFirst && !r.Done
	switch {
	case r.Open.ID != 0 && r.Holder == id:
		return r.Open
	case waitsForFirst && r.Doubt != "":
		return wire.Permit{Wait: "the operator to say whether setup.first has succeeded"}
	case waitsForFirst:
		return wire.Permit{Wait: "setup.first to succeed on one of the role's nodes"}
	case state.Part == wire.SetupFirst && r.Done:
		return wire.Permit{Part: wire.SetupNone}
	case role.Quorum:
		return wire.Permit{Wait: "its turn to run setup.others"}
	}
	return wire.Permit{Part: wire.SetupOthers}
}

// QuestionStart is how each Question starts.
const QuestionStart = "muster cannot know whether setup.first"

// Question is what the operator is asked about a record in doubt.
func (r Record) Question(role string) string {
	return fmt.Sprintf(QuestionStart+" of role %s has succeeded: %s; "+
		"look, and then run muster setup %[1]s --done, or --again", role, r.Doubt)
}

// Declared returns the record once the operator has said that setup.first has succeeded, or is to run again.
func (r Record) Declared(role Role, done bool) (Record, error) {
	running := role.find(func(n *Node) bool { return n.triedFirst() && n.Outcome == wire.Underway })
	setUp := role.find((*Node).isSetUp)
	unheard := role.find(func(n *Node) bool { return n.Enrolled && !n.Connected })
	going := role.find(func(n *Node) bool { return n.Enrolled && n.Going })
	switch {
	case r.Open.Part == wire.SetupFirst:
		return r, fmt.Errorf("%s has been told to run it: wait for its answer or, if it is lost, replace it", r.Holder.Node)
	case running != nil:
		return r, fmt.Errorf("%s is running it: wait for its answer or, if it is lost, replace it", running.Node)
	case done:
	case setUp != nil:
		return r, fmt.Errorf("%s is set up, so the service exists: to found it afresh, first scale the role to 0", setUp.Node)
	case going != nil:
		return r, fmt.Errorf("%s may yet run it: wait until its server has gone", going.Node)
	case unheard != nil:
		return r, fmt.Errorf("%s is not connected, and may have run it: bring it back, or replace it", unheard.Node)
	}
	return Record{Done: done}, nil
}
