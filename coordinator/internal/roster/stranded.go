package roster

import (
	"cmp"
	"fmt"
)

// Stranded says why a server that has never enrolled will not find the coordinator at address, or nothing.
// Only its user-data tells it where to call.
// stored is the stored spec's address, which stands in where an earlier daemon kept no record.
func (n *Node) Stranded(address, stored string) string {
	calls := cmp.Or(n.Calls, stored)
	getsThrough := n.MayBeEnrolled() || n.Refusal != nil
	if n.Adopted || n.Spent || n.Server.ServerID == "" || getsThrough || calls == address {
		return ""
	}
	return fmt.Sprintf("has never enrolled, and its user-data names the coordinator at %s, not %s", calls, address)
}
