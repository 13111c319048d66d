package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// asked returns the spec that a request asks for, at the current revision. leaving has the nodes that wait to be removed.
func asked(current desired.State, request client.PlanRequest, leaving map[string]string) (next desired.State, err error) {
	given := []bool{request.Bundle != nil, request.Destroy, request.Scale != nil, request.Upgrade != nil,
		len(request.Remove) > 0, len(request.Replace) > 0, request.Adopt != nil, request.RotateSecret != "",
		request.Undo, len(request.TakeOver) > 0}
	switch {
	case len(slices.DeleteFunc(given, func(set bool) bool { return !set })) != 1:
		return next, api.WithKind(client.ErrInvalid, errors.New("a plan needs one of bundle, destroy, scale, upgrade, remove, replace, adopt, rotateSecret, undo and takeOver"))
	case request.Orphans != nil:
		return desired.State{Revision: current.Revision, Bundle: request.Orphans.Bundle, Destroy: true, Mark: request.Orphans.Mark}, nil
	case request.Destroy:
		return current.Destroyed(), nil
	case request.Bundle != nil:
		if err := specfile.Check(request.Bundle); err != nil {
			return next, err
		}
		next = current.With(request.Bundle)
		next.ClosedByDefault = next.Spec().Provider.OpenStack != nil
		return next, nil
	case !current.Live():
		return next, state.ErrNoCluster
	case request.Upgrade != nil:
		return current, nil
	case request.Undo:
		next, err = current.Undoing()
	case len(request.TakeOver) > 0:
		next, err = current.TakingOver(takenOver(request))
	case request.Scale != nil:
		next, err = current.Scaled(request.Scale.Role, request.Scale.Count)
	case len(request.Remove) > 0:
		next, err = current.Without(slices.DeleteFunc(slices.Clone(request.Remove), func(name string) bool { return leaving[name] != "" }))
	case request.RotateSecret != "":
		next, err = current.Rotated(request.RotateSecret)
	case request.Adopt != nil:
		next, err = current.Adopting(request.Adopt.Role, request.Adopt.Node)
	default:
		next, err = current, checkReplaceable(current, request.Replace)
	}
	if err == nil && next.Bundle != current.Bundle {
		err = specfile.Check(next.Bundle)
	}
	if errors.Is(err, client.ErrNotFound) {
		return next, err
	}
	return next, api.WithKind(client.ErrInvalid, err)
}

func checkReplaceable(current desired.State, names []string) error {
	nodes, err := desired.Pick(current.Nodes(), names)
	if at := slices.IndexFunc(nodes, cluster.Node.Adopted); at >= 0 {
		return fmt.Errorf("%s is an adopted server, which muster never deletes, rebuilds or reboots: muster take-over makes it muster's, and muster remove forgets it", nodes[at].Name)
	}
	return err
}

// awaitingRemoval returns the role of each node that waits for its turn to be removed.
func awaitingRemoval(v *state.View) map[string]string {
	roles := map[string]string{}
	for _, n := range v.Roster.Nodes() {
		if !n.Wanted() && v.Order(n) != nil {
			roles[n.Name] = n.RoleName
		}
	}
	return roles
}
