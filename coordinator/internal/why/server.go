package why

import (
	"fmt"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/pkg/client"
)

// serverFinding returns what the cloud says is wrong with a silent node's server, or nil.
// That comes before the console log, which only shows how far the server came while it ran.
func serverFinding(n *roster.Node, shown client.Node) *api.Finding {
	if n.Adopted || n.Connected || shown.Phase == client.Creating {
		return nil
	}
	finding := api.Finding{ID: "no-server", Advice: "muster plan shows what an apply would do about it"}
	if n.Reported() {
		finding.ID = "unreachable"
	}
	switch {
	case n.HadServer && n.Server.ServerID == "":
		finding.Message = "its server is gone from the cloud"
	case n.Server.State == provider.Faulty:
		finding.Message = "its server is in error: " + n.Server.Fault
	case n.Server.State == provider.Stopped:
		finding.Message = "its server is stopped"
		finding.Advice = fmt.Sprintf("start the server %s, or run muster replace %s", n.Server.ServerID, n.Name)
	default:
		return nil
	}
	return &finding
}

// strandedReason says why the node's server calls an address that the coordinator has left, or nothing.
func strandedReason(n *roster.Node) string {
	if n.Latest == nil {
		return ""
	}
	address := n.Latest.Shared().Coordinator
	return n.Stranded(address, address)
}
