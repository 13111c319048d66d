package roster

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/wire"
)

// Claim is what is known of a caller that has shown a node's token.
type Claim struct {
	Key  ed25519.PublicKey
	From netip.Addr
	// FromNode names another node to which the cloud gave From.
	FromNode string
	// Servers are the ids that the caller gives for its server. NeedsServer says that the cloud tells each server its own.
	Servers     []string
	NeedsServer bool
}

// Refused is the answer to a claim that fails. Alarm is set if the caller cannot be the node itself.
type Refused struct {
	*wire.Refusal
	Alarm string
}

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime + " MST") }

// Enrol binds a key to this generation, or changes nothing and says why not.
func (n *Node) Enrol(c Claim, now time.Time) *Refused {
	switch {
	case n.PublicKey.Equal(c.Key):
		return nil
	case n.PublicKey != nil:
		ifLost := "delete its server and run muster apply"
		if n.Adopted {
			ifLost = "run " + n.AdoptCommand()
		}
		what := fmt.Sprintf("is spent: it enrolled another key at %s; if this is that node and it lost its key, %s", stamp(n.Enrolled), ifLost)
		return c.refuse(n, wire.CauseTokenSpent, what, "a second time, for another key", now)
	}
	refused := c.check(n, now)
	if refused == nil {
		n.BindKey(c.Key, now)
		n.fromStore = false
	}
	return refused
}

// check returns nil if the caller may use a token that is not spent.
func (c Claim) check(n *Node, now time.Time) *Refused {
	if misplaced := c.misplaces(n); misplaced != "" {
		// A server that fails to build is followed by another with the same token, which may call before it is on record.
		if c.FromNode == "" && n.Active.IsZero() {
			misplaced = ""
		}
		return c.refuse(n, wire.CauseTokenMisplaced, "is for another server than this one", misplaced, now)
	}
	if !now.After(n.TokenExpires) {
		return nil
	}
	fix := "muster retry " + n.Name
	if n.Adopted {
		fix = n.AdoptCommand()
	}
	return c.refuse(n, wire.CauseTokenExpired, fmt.Sprintf("expired at %s: run %s", stamp(n.TokenExpires), fix), "", now)
}

// refuse says what is the matter with the token. misuse, if there is any, says how it was used, and raises the alarm.
func (c Claim) refuse(n *Node, cause wire.Cause, what, misuse string, now time.Time) *Refused {
	refused := &Refused{Refusal: &wire.Refusal{Cause: cause, Message: "the token of " + n.Name + " " + what}}
	if misuse != "" {
		refused.Alarm = fmt.Sprintf("its token was used %s, from %s at %s", misuse, c.From, stamp(now))
	}
	return refused
}

// BindKey records the key that the node's certificates are for.
func (n *Node) BindKey(key ed25519.PublicKey, now time.Time) {
	n.PublicKey = key
	n.Enrolled = now
	n.LastAlive = now
	n.Refusal = nil
}

// misplaces says how the caller differs from the server that a node's token was made for, or nothing.
func (c Claim) misplaces(n *Node) string {
	own := func(id string) bool { return strings.EqualFold(id, n.Server.ServerID) }
	switch {
	case c.FromNode != "":
		return "at the address of " + c.FromNode
	case n.Adopted:
	case n.Server.ServerID == "" && n.HadServer:
		return "after its server had gone"
	case n.Server.ServerID != "" && c.NeedsServer && !slices.ContainsFunc(c.Servers, own):
		return "by a caller without its server's id"
	}
	return ""
}

// AdoptCommand returns the command that prints an adopted node's join file.
func (n *Node) AdoptCommand() string {
	command := "muster adopt " + n.RoleName + " " + n.Name
	if n.PublicKey != nil {
		command += " --reissue"
	}
	return command
}

// Stranded says why a server that has never enrolled will not find the coordinator at address, or nothing.
// Only its user-data tells it where to call. stored is the stored spec's address, for where an earlier daemon kept no record.
func (n *Node) Stranded(address, stored string) string {
	calls := cmp.Or(n.Calls, stored)
	getsThrough := n.MayBeEnrolled() || n.Refusal != nil
	if n.Adopted || n.Spent || n.Server.ServerID == "" || getsThrough || calls == address || slices.Contains(n.Standbys, address) {
		return ""
	}
	return fmt.Sprintf("has never enrolled, and its user-data names the coordinator at %s, not %s", calls, address)
}
