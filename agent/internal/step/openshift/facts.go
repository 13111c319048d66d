package openshift

import (
	"path"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// APIContainers returns the names of the master API container, on a node that may have one.
func APIContainers(a *wire.Assignment) []string {
	if a.Kind != setting.Master {
		return nil
	}
	return []string{"atomic-enterprise-master-api", "origin-master-api"}
}

// Installed looks for an enabled node unit or a kubelet's own kubeconfig.
// /etc/kubernetes/kubeconfig is not one: Ignition gives it to nodes that have yet to join.
func Installed(h host.Host) bool {
	if len(host.List(h, "/etc/origin/node", "*.kubeconfig")) > 0 ||
		host.Exists(h, "/var/lib/kubelet/kubeconfig") || host.Exists(h, "/etc/kubernetes/kubelet.conf") {
		return true
	}
	// The pattern takes both .wants and .requires.
	for _, dir := range host.List(h, "/etc/systemd/system", "*.target.*s") {
		for _, link := range host.List(h, dir, "*-node.service") {
			if unit := path.Base(link); unit == "origin-node.service" || unit == "atomic-openshift-node.service" {
				return true
			}
		}
	}
	return false
}

// EtcdData looks for what etcd writes when it first starts as a member, in the data directory that openshift-ansible gives it.
// A role with no node container has no part in OpenShift, and is not looked at.
func EtcdData(h host.Host, a *wire.Assignment) wire.EtcdData {
	if len(a.Containers) == 0 {
		return wire.EtcdDataUnknown
	}
	if host.Exists(h, "/var/lib/etcd/member") {
		return wire.EtcdDataPresent
	}
	return wire.EtcdDataAbsent
}
