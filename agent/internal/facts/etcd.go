package facts

import (
	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

// EtcdData looks for what etcd writes when it first starts as a member, in the data directory that openshift-ansible gives it.
func EtcdData(h host.Host) wire.EtcdData {
	if host.Exists(h, "/var/lib/etcd/member") {
		return wire.EtcdDataPresent
	}
	return wire.EtcdDataAbsent
}
