package state

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	// hookGrace is for a hook's answer to arrive, after its own timeout.
	hookGrace    = time.Minute
	maxHookLines = 20
)

// HookAbout returns what runs a script whose variables describe a node. Its role has to be in the spec.
func (v *View) HookAbout(n *roster.Node, role *cluster.Role, name string, hook setting.Hook) *wire.HookRequest {
	request := &wire.HookRequest{
		Name:    name,
		Script:  []byte(hook.Command),
		Timeout: cmp.Or(hook.Timeout, role.StepTimeout),
		Env:     append(hookVariables(v, n), "MUSTER_HOOK="+name),
	}
	if hook.File != "" {
		request.Script, _ = text.Saved(v.Desired.Bundle.Files[hook.File]) // the plan has refused what is not text
	}
	return request
}

func hookVariables(v *View, n *roster.Node) []string {
	spec := v.Desired.Spec()
	var peers []string
	quorum := "" // a node that is in none is told of the masters
	if n.Traits().Quorum {
		quorum = n.QuorumName()
	}
	for _, peer := range v.Roster.Nodes() {
		address := cmp.Or(peer.Server.Addresses[spec.ServiceNetwork], peer.Server.Addresses[spec.Primary().Name])
		if peer != n && peer.Traits().Quorum && peer.QuorumName() == quorum && peer.MayBeEnrolled() && address.IsValid() {
			peers = append(peers, address.String())
		}
	}
	assignment := *v.Templates.Latest[n.RoleName].Shared()
	assignment.Index = n.Index
	return append(assignment.Variables(n.Name, &wire.Directory{Addresses: n.Server.Addresses}),
		fmt.Sprint("MUSTER_ETCD_INDEX=", n.MemberIndex),
		"MUSTER_MASTERS="+strings.Join(peers, " "))
}

// RunHook has a node run a hook, and returns with its last lines.
func (s *State) RunHook(ctx context.Context, on string, hook *wire.HookRequest) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(hook.Timeout)+hookGrace)
	defer cancel()
	answer, err := s.exchange(ctx, on, wire.Request{Hook: hook})
	answer.Output = answer.Output[max(0, len(answer.Output)-maxHookLines):]
	return answer, err
}
