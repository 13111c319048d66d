//go:build real

package kubernetes

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// checkMembers checks that Kubernetes and etcd have just the nodes that muster has, and that these are ready and take pods.
func (l *lab) checkMembers(controls, workers int, kubelet string) {
	l.T.Helper()
	var nodes, members []string
	for _, n := range l.Nodes() {
		l.Equal("the phase of "+n.Name, n.Phase, "ready")
		nodes = append(nodes, fmt.Sprintf("%s %s v%s True cordoned=", n.Name, n.Addresses["ctlplane"], kubelet))
		if n.Role == "control" {
			members = append(members, fmt.Sprintf("%s [https://%s:2380] learner=false", n.Name, n.Addresses["ctlplane"]))
		}
	}
	l.Equal("the numbers of control planes and workers", []int{len(members), len(nodes) - len(members)}, []int{controls, workers})
	listed := l.kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name} {.status.addresses[?(@.type=="InternalIP")].address} `+
		`{.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status} cordoned={.spec.unschedulable}{"\n"}{end}`)
	l.Equal("the Nodes", strings.Split(listed, "\n"), nodes)

	var clusters []string
	for _, member := range members {
		node := strings.Fields(member)[0]
		cluster, got := l.etcdMembers(node)
		clusters = append(clusters, cluster)
		l.Equal("etcd's members, as "+node+" has them", got, members)
	}
	if len(slices.Compact(clusters)) != 1 {
		l.T.Errorf("the control planes are of the etcd clusters %q", clusters)
	}
}

// checkOneHolder checks that the control planes agree on which of them has the virtual IP.
func (l *lab) checkOneHolder(address string) {
	l.T.Helper()
	l.Eventually("one node has "+address, func() error {
		var holders []string
		for _, n := range l.Nodes() {
			if l.sh(n.Name, "ip -oneline address show to "+address) != "" {
				holders = append(holders, n.Name)
			}
		}
		if len(holders) != 1 {
			return fmt.Errorf("%v have it", holders)
		}
		return nil
	})
}

// etcdMembers asks one control plane's own member.
func (l *lab) etcdMembers(node string) (cluster string, members []string) {
	l.T.Helper()
	list := decode[struct {
		Header struct {
			ClusterID string `json:"cluster_id"`
		}
		Members []struct {
			Name      string
			PeerURLs  []string
			IsLearner bool
		}
	}](l, l.sh(node, `cd /etc/kubernetes/pki/etcd
		curl -fsS --cacert ca.crt --cert peer.crt --key peer.key --data '{}' https://127.0.0.1:2379/v3/cluster/member/list`))
	for _, m := range list.Members {
		members = append(members, fmt.Sprintf("%s %v learner=%t", m.Name, m.PeerURLs, m.IsLearner))
	}
	slices.Sort(members)
	return list.Header.ClusterID, members
}

// identity differs between two clusters, even if they have the same nodes.
func (l *lab) identity() string {
	l.T.Helper()
	return l.kubectl("get", "namespace", "kube-system", "-o", "jsonpath={.metadata.uid}")
}

// deployWeb starts three pods behind a Service and a disruption budget.
func (l *lab) deployWeb() {
	l.T.Helper()
	manifest, err := os.ReadFile("testdata/web.yaml")
	if err != nil {
		l.T.Fatal(err)
	}
	l.Write("web.yaml", string(manifest))
	l.kubectl("apply", "--filename", "web.yaml")
	l.kubectl("rollout", "status", "deployment/web", "--timeout", "5m")
}

// checkPodNetwork has one pod call each of the others, and then their Service by its name.
func (l *lab) checkPodNetwork() {
	l.T.Helper()
	l.kubectl("rollout", "status", "deployment/web", "--timeout", "5m")
	listed := l.kubectl("get", "pods", "--selector", "app=web", "-o",
		`jsonpath={range .items[*]}{.metadata.name} {.status.podIP} {.spec.nodeName} {.metadata.deletionTimestamp}{"\n"}{end}`)
	var pods [][]string
	for line := range strings.Lines(listed) {
		if fields := strings.Fields(line); len(fields) == 3 {
			pods = append(pods, fields)
		}
	}
	caller, crossed := pods[0], false
	for _, pod := range pods[1:] {
		// The answer has the address that the call came from, which must be the pod's own.
		got := l.kubectl("exec", caller[0], "--", "wget", "-qO-", "-T", "20", "http://"+pod[1]+":8080/cgi-bin/who")
		l.Equal("the answer of "+pod[0], got, pod[0]+" "+caller[1])
		crossed = crossed || pod[2] != caller[2]
	}
	if !crossed {
		l.T.Errorf("all pods are on one node: %v", pods)
	}
	l.Eventually("the Service answers to its name", func() error {
		result := l.tryKubectl("exec", caller[0], "--", "wget", "-qO-", "-T", "5", "http://web.default.svc.cluster.local/cgi-bin/who")
		if !strings.HasPrefix(result.Stdout, "web-") {
			return fmt.Errorf("it said %q %q", result.Stdout, result.Stderr)
		}
		return nil
	})
}

// deleteTokens takes away all that kubeadm has made for nodes to join with.
func (l *lab) deleteTokens() {
	l.T.Helper()
	l.kubectl("delete", "secrets", "--namespace", "kube-system", "--all")
	l.Equal("the secrets that are left", l.kubectl("get", "secrets", "--all-namespaces", "-o", "name"), "")
}
