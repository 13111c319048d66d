// Package openstack tests muster's real binaries against the lab's real OpenStack, as an ordinary project member.
// The tests have the build tag real; docs/testing.md says how to start the lab.
package openstack
