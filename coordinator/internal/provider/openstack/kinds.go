package openstack

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

// newKinds declares every kind of resource, with the kinds that it builds on. Each step of a survey takes them in this order,
// which is also that of a plan. A kind implements whichever of the interfaces below it needs.
func newKinds(s *scope) (all []any) {
	add(&all, newClaims(s))
	networks := add(&all, newNetworks(s))
	routers := add(&all, newRouters(s, networks))
	add(&all, &interfaceKind{s, networks, routers})
	groups := add(&all, newGroups(s))
	keyPairs := add(&all, newKeyPairs(s))
	serverGroups := add(&all, newServerGroups(s))
	ports := add(&all, newPorts(s, networks, groups))
	add(&all, newVirtualIPs(s, ports))
	add(&all, newTrunks(s, ports))
	balancers := add(&all, newBalancers(s, networks, routers))
	add(&all, newFloatingIPs(s, routers, balancers))
	fronts := add(&all, newFronts(s, balancers))
	volumes := add(&all, newVolumes(s))
	attachments := add(&all, newAttachments(s, volumes))
	images := add(&all, newImages(s))
	flavors := add(&all, newFlavors(s))
	add(&all, newServers(s, serverParts{routers, keyPairs, serverGroups, ports, volumes, attachments, images, flavors}))
	add(&all, newMembers(s, balancers, fronts))
	add(&all, &publicAccess{s, networks, groups, ports, fronts})
	return all
}

type (
	// A lister reads the cloud, at the same time as the others. Its calls do not grow with the nodes, unless some have gone missing.
	lister interface{ list(context.Context) error }
	// A describer gives the fields of each resource that has the cluster's mark, and says how to delete it.
	describer interface{ describe() }
	// A wanter adds the resources that the whole cluster shares, and says how to create and update them.
	wanter interface{ want() error }
	// A nodeWanter does so for one node.
	nodeWanter interface{ wantFor(cluster.Node) error }
	// An adjuster has the last word, once all that is wanted is known. It also runs in a destroy, which wants nothing.
	adjuster interface{ adjust() }
	// A checker says why a plan cannot succeed. It may add to what the plan needs of the quotas.
	checker interface {
		check(ctx context.Context, changes []plan.Change, needed usage) error
	}
	// A lossNoter tells the reader of a plan what others have added to the resources that it deletes or replaces.
	lossNoter interface{ noteLosses([]*loss) }
	// A noter tells the reader of a plan anything else.
	noter interface{ notes([]plan.Change) []string }
)

func add[K any](all *[]any, kind K) K {
	*all = append(*all, kind)
	return kind
}

// each returns the kinds that implement I, in order.
func each[I any](kinds []any) (matching []I) {
	for _, kind := range kinds {
		if match, ok := kind.(I); ok {
			matching = append(matching, match)
		}
	}
	return matching
}

// scope is what the kinds of one survey share.
type scope struct {
	conn    *session.Conn
	request provider.Cluster
	spec    *cluster.Spec
	cloud   cluster.OpenStack
	nodes   []cluster.Node
	profile Profile
	design  Design
	options Options
	mark    marker

	nova, neutron, cinder, octavia, glance *service

	found  *inventory
	wanted *wants
}

func newScope(conn *session.Conn, c provider.Cluster, profile Profile, options Options) *scope {
	s := &scope{
		conn: conn, request: c, spec: c.Spec, cloud: *cmp.Or(c.Spec.Provider.OpenStack, &cluster.OpenStack{}), nodes: c.Spec.Nodes(),
		profile: profile, design: profile(c.Spec), options: options, mark: newMarker(c.ID), found: newInventory(),
	}
	if c.Only != nil {
		s.nodes = slices.DeleteFunc(s.nodes, func(n cluster.Node) bool { return !c.Only[n.Name] })
	}
	s.cloud.Prefix = cmp.Or(s.cloud.Prefix, c.Spec.Name)
	s.wanted = &wants{found: s.found, byKey: map[plan.Key]*want{}, beforeServer: map[string][]plan.Key{}}
	at := func(name session.Service) *service { return &service{scope: s, name: name} }
	s.nova, s.neutron, s.glance = at(session.Nova), at(session.Neutron), at(session.Glance)
	s.cinder, s.octavia = at(session.Cinder), at(session.Octavia)
	s.neutron.require("standard-attr-description", "muster keeps its marks in descriptions", true)
	return s
}
