//go:build real

package openstack

import (
	"strings"
	"testing"
)

// publicHostAddress is this machine's on the network public, which a router with that gateway reaches.
const publicHostAddress = "10.213.252.1"

// startContainers starts a daemon for a cluster in the zone "containers". Its file needs "externalNetwork: public", a network
// within 10.213.0.0/16 that no other test has, and the keys that are returned under its "defaults".
func startContainers(t *testing.T) (l *lab, defaults []string) {
	t.Helper()
	l = newLab(t, cloudsFile(t))
	l.coordinator = strings.Replace(l.coordinator, hostAddress, publicHostAddress, 1)
	l.Serve()
	return l, []string{
		"image: node",
		"availabilityZone: containers",
		"sshUser: " + sshUser,
		"sshKeys: [" + l.newSSHKey() + "]",
		// The kernel is the host's.
		"kernel: {disableSwap: false, ipForward: false, overlay: false}",
	}
}

// container returns a node that is reached by its floating IP. The address is Neutron's, so that a fault in muster cannot send the
// test elsewhere.
func (l *lab) container(suffix string) guest {
	l.T.Helper()
	name := l.node(suffix)
	return guest{l, name, l.cloud.floatingIP(l.cloud.port(name).ID)}
}
