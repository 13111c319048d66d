package planner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/setup"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/pkg/client"
)

func takenOver(request client.PlanRequest) (names []string) {
	for _, server := range request.TakeOver {
		names = append(names, server.Node)
	}
	return names
}

func errStillAdopted(node string) error {
	return fmt.Errorf("%s is an adopted server, and muster would make another in its place: "+
		"keep it under adopted, run muster take-over %[1]s, or run muster remove %[1]s first", node)
}

// checkJoined is needed because a server is found by the addresses that its node reports.
func checkJoined(v *state.View, request client.PlanRequest) error {
	for _, name := range takenOver(request) {
		switch n := v.Roster.Node(name); {
		case n == nil || !n.Adopted:
		case !n.Connected || !n.Reported():
			return api.WithKind(client.ErrConflict, fmt.Errorf("cannot take over %s, which is not connected: muster why %[1]s says more", name))
		case n.Report.Boot == "":
			return api.WithKind(client.ErrConflict, fmt.Errorf("cannot take over %s, whose agent is too old to run hooks there: run muster upgrade", name))
		}
	}
	return nil
}

func addClaims(v *state.View, request client.PlanRequest, claims map[string]provider.Claim) {
	for _, server := range request.TakeOver {
		claims[server.Node] = provider.Claim{New: true, ServerID: server.ServerID, Generation: v.Roster.LastGeneration(server.Node)}
	}
}

// checkTaken refuses a takeover that would cost a node anything. After a restore, one that the backup lacks shows by the server's mark.
func checkTaken(p *proposal) error {
	taken := plan.SetOf(p.taken)
	for _, name := range p.taken {
		if p.view.Server(name).ServerID == "" {
			return errStillAdopted(name)
		}
	}
	for _, node := range p.next.Nodes() {
		if node.Adopted() && p.view.Server(node.Name).ServerID != "" {
			return api.WithKind(client.ErrConflict, fmt.Errorf("%s has been taken over, and its server is muster's: take it out of adopted, "+
				"raise the count of role %s, and keep its name with hostnameMap", node.Name, node.Role.Name))
		}
	}
	for _, c := range p.view.Changes {
		if taken[c.Node] && !p.restored && (c.Action == plan.Replace || c.Action == plan.Delete || c.Means != "") {
			return api.WithKind(client.ErrConflict, fmt.Errorf("cannot take over %s, as muster would then %s %s (%s): "+
				"make the file describe what the server has, and apply that first", c.Node, c.Verb(), c.Key, c.Reason))
		}
	}
	for _, role := range rolesSetUpBy(p) {
		p.Notes = append(p.Notes, fmt.Sprintf("The service of role %s exists, so its setup.first counts as done: a new server runs setup.others.", role))
	}
	return nil
}

// rolesSetUpBy returns the roles with a setup.first that take a server over.
func rolesSetUpBy(p *proposal) (roles []string) {
	if len(p.taken) == 0 {
		return nil
	}
	for _, node := range p.next.Nodes() {
		if node.Role.Setup.First.IsSet() && slices.Contains(p.taken, node.Name) && !slices.Contains(roles, node.Role.Name) {
			roles = append(roles, node.Role.Name)
		}
	}
	return roles
}

// takeOver records which servers the operator has agreed to take. A replacement must not found their service a second time.
func takeOver(tx *state.Tx, p *proposal) {
	_, existing := p.view.Resources()
	for _, r := range existing {
		// A backup may be older than a takeover, or than the replacement that followed it.
		if n := tx.Roster.Node(r.Name); n != nil && r.TakenOver && (p.restored || slices.Contains(p.taken, r.Name)) {
			n.TakenOver, n.Claimed = true, r.ID
		}
	}
	for _, role := range rolesSetUpBy(p) {
		if !tx.Setups[role].Done {
			records := map[string]setup.Record{}
			maps.Copy(records, tx.Setups)
			records[role], tx.Setups = setup.Record{Done: true}, records
		}
	}
}
