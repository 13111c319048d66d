package cluster

import "net/netip"

// Isolation holds the keys of a network that TripleO calls isolated.
type Isolation struct {
	// Label stands for the network in host names. Without it, the name does, less its underscores.
	Label string `json:"label,omitempty"`
	// Unattached means that muster reserves each node's address, and leaves the interface to the role's network step.
	Unattached bool `json:"unattached,omitempty"`
	// VLAN is passed to the network step.
	VLAN int `json:"vlan,omitempty"`
	// GatewayIP is the network's router. Without it, the range's first address is.
	GatewayIP netip.Addr `json:"gateway,omitzero"`
	// Routes are passed to the network step.
	Routes []Route `json:"routes,omitempty"`
}

// Route sends a range through a router.
type Route struct {
	// Destination is the range.
	Destination netip.Prefix `json:"destination"`
	// Nexthop is the router.
	Nexthop netip.Addr `json:"nexthop"`
}

// RoleNames holds a role's keys for names and services.
type RoleNames struct {
	// HostnameNetwork has the address that a node's own name resolves to. Without it, the service network does.
	HostnameNetwork string `json:"hostnameNetwork,omitempty"`
	// Services are what the role runs, as in haproxy. serviceNetMap picks the network of each.
	Services []string `json:"services,omitempty"`
}
