package cluster

// SharedAddresses holds the addresses that belong to no one node.
type SharedAddresses struct{}

// RoleAddresses holds what a role's nodes may use besides their own addresses.
type RoleAddresses struct{}
