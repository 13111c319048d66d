package cluster

import (
	"cmp"
	"slices"
	"strings"
)

// This file has the keys that come from TripleO's templates. Their rules are in tripleo_validate.go.

// masterService is the service whose network is the cluster's serviceNetwork.
const masterService = "openshift_master"

// RoleNames holds a role's keys for names and services.
type RoleNames struct {
	// HostnameNetwork has the address that a node's own name resolves to. Without it, the service network does.
	HostnameNetwork string `json:"hostnameNetwork,omitempty" public:"true"`
	// Services are what the role runs, as in haproxy. serviceNetMap picks the network of each.
	Services []string `json:"services,omitempty" public:"true"`
	// InHostsFiles is true unless set. When false, the role's nodes are left out of other nodes' /etc/hosts, to keep
	// that small in a large fleet. A node always has its own lines, and muster hosts prints every node's.
	InHostsFiles *bool `json:"inHostsFiles,omitempty"`
}

// NetworkOfService returns the name of the network on which a role's nodes run a service.
func (s *Spec) NetworkOfService(role *Role, service string) string {
	if service == masterService {
		return s.NetworkFor(role, s.ServiceNetwork)
	}
	return s.NetworkFor(role, s.ServiceNetMap[service])
}

// HostnameNetworkOf returns the name of the network on which the own names of a role's nodes resolve.
func (s *Spec) HostnameNetworkOf(role *Role) string {
	return s.NetworkFor(role, cmp.Or(role.HostnameNetwork, s.ServiceNetwork))
}

// ServiceGroups returns those of a role's services that name a group. One whose name has another meaning in the inventory does not.
func (s *Spec) ServiceGroups(role *Role) []string {
	return slices.DeleteFunc(slices.Clone(role.Services), func(service string) bool { return s.serviceClash(role, service) != "" })
}

// serviceClash says which other meaning a service's name has as a group, if it has one.
func (s *Spec) serviceClash(role *Role, service string) string {
	kind, builtIn := builtInGroups[service]
	switch {
	case service == role.Group() || s.hasTypeGroup(role, service) || (kind != "" && kind == role.Kind):
		return ""
	case builtIn || service == "_meta" || strings.HasPrefix(service, "new_") || strings.HasPrefix(service, "tag_"):
		return "is one that muster fills"
	}
	for i := range s.Roles {
		if other := &s.Roles[i]; other.Group() == service || s.hasTypeGroup(other, service) {
			return "is that of role " + other.Name
		}
	}
	return ""
}
