package cluster

import (
	"cmp"
	"strings"
)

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

// DNSLabel returns what stands for the network in host names.
func (n Network) DNSLabel() string { return cmp.Or(n.Label, strings.ReplaceAll(n.Name, "_", "")) }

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
