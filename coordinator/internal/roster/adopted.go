package roster

import (
	"fmt"
	"maps"
	"time"

	"github.com/muster/muster/pkg/client"
)

// Invite opens an adopted node's token for a while. afresh starts a new generation, which ends any earlier token and certificate.
func (n *Node) Invite(afresh bool, now time.Time, tokenLifetime time.Duration) error {
	if n.PublicKey != nil && !afresh {
		return fmt.Errorf("%s has joined already; if it has lost its key, pass --reissue, which ends its present certificate", n.Name)
	}
	if n.Spent || afresh {
		n.startLife()
	}
	n.TokenExpires, n.Refusal = now.Add(tokenLifetime), nil
	return nil
}

// TakeAddresses has an adopted node's own word stand in for the cloud's. It reports a change.
func (n *Node) TakeAddresses() (changed bool) {
	if !n.Adopted || !n.Wanted() || !n.Reported() {
		return false
	}
	reported := n.Summary.AddressesOn(n.Template.Shared().Networks)
	changed = !maps.Equal(reported, n.Server.Addresses)
	n.Server.Addresses = reported
	return changed
}

// AdoptCommand returns the command that prints an adopted node's join file.
func (n *Node) AdoptCommand() string {
	if n.PublicKey != nil {
		return fmt.Sprintf("muster adopt %s %s --reissue", n.RoleName, n.Name)
	}
	return fmt.Sprintf("muster adopt %s %s", n.RoleName, n.Name)
}

// invitedPhase is that of an adopted node that has not enrolled.
func (n *Node) invitedPhase(now time.Time) (string, string) {
	switch {
	case n.Spent:
		return client.Planned, "adopted, and has no join file yet: run " + n.AdoptCommand()
	case now.After(n.TokenExpires):
		return client.Planned, "adopted, and its join file has expired: run " + n.AdoptCommand()
	}
	return client.Planned, "adopted, and waits for muster-agent join on the server"
}
