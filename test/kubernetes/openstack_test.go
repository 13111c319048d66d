//go:build real

package kubernetes

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// hostAddress is this machine's on the lab's network public.
const hostAddress = "10.213.252.1"

// startInCloud returns a lab with no daemon, and the recipe with its placeholders filled in. more has further pairs of old and new text.
func startInCloud(t *testing.T, more ...string) (*lab, string) {
	l := newLab(t, "k"+strings.ToLower(rand.Text()[:6]))
	l.Env = []string{"OS_CLIENT_CONFIG_FILE=" + filepath.Join(os.Getenv("MUSTER_LAB_DIR"), "clouds.yaml")}
	l.login = func(node string) []string {
		return []string{"ssh", "-F", "none", "-i", "key", "-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "-o", "ConnectTimeout=60",
			"-o", "LogLevel=error", "-o", "UserKnownHostsFile=/dev/null", "-o", "StrictHostKeyChecking=no",
			"admin@" + l.Node(node).FloatingIP, "sudo -n bash -eu"}
	}
	key := l.Output("ssh-keygen", l.TryProgram("", "sh", "-ec", "ssh-keygen -q -t ed25519 -N '' -C test -f key; cat key.pub"))
	return l, l.recipe("openstack", append(more,
		"coordinator.example.test", fmt.Sprintf("%s:%d", hostAddress, 27000+os.Getpid()%1000),
		"mycloud", "lab",
		"&admins [CHANGE-ME]", "&admins ["+hostAddress+"/32]",
		"192.168.99.0/24", "10.213.206.0/24",
		"image: debian-13", "availabilityZone: containers\n  image: kubernetes",
		"sshKeys: [CHANGE-ME]", "sshKeys: ["+key+"]",
		// The kernel is the host's, and muster takes these servers for machines.
		"    kernel: {disableSwap: true, ipForward: true, overlay: true, selinuxBooleans: {keepalived_connect_any: true}}\n", "")...)
}

// TestKubernetesOnOpenStack is one story because founding the cluster is much of the cost.
func TestKubernetesOnOpenStack(t *testing.T) {
	// Of the lab's drivers, only ovn carries traffic. The second load balancer is the one that docs/run-kubernetes.md adds.
	l, file := startInCloud(t,
		"  api: {role: control, ", "  web: {role: worker, ports: [{port: 80, memberPort: 30080}], floatingIP: true, provider: ovn}\n"+
			"  api: {provider: ovn, role: control, ",
		"outputs:\n", "outputs:\n  site: {template: '{{ .Shared.web.FloatingIP }}'}\n  api: {template: '{{ .Shared.api.FloatingIP }}'}\n")
	l.Write("cluster.yaml", file)
	l.Serve()

	var founded string
	l.stage("up gives a cluster that kubectl reaches by the floating IP", func() {
		l.change("up", "-f", "cluster.yaml")
		l.signIn()
		l.Equal("the API", l.apiClient().base, "https://"+l.Run("output", "api")+":6443")
		l.checkMembers(3, 2, version)
		l.checkProviderIDs()
		l.PlanIsEmpty()
		founded = l.identity()
	})
	l.stage("pods reach one another and a Service", func() {
		l.deployWeb()
		l.checkPodNetwork()
	})
	l.stage("the security groups keep etcd and the kubelet from outside", func() {
		for port, open := range map[string]bool{"22": true, "6443": true, "2379": false, "2380": false, "10250": false} {
			conn, err := net.DialTimeout("tcp", net.JoinHostPort(l.Node(l.node("control-0")).FloatingIP, port), 5*time.Second)
			l.Equal("whether port "+port+" is open", err == nil, open)
			if err == nil {
				_ = conn.Close()
			}
		}
	})
	l.stage("with no token, every node is replaced under load", func() {
		l.deleteTokens()
		replace := []string{"replace"}
		for _, n := range l.Nodes() {
			replace = append(replace, n.Name)
		}
		l.underLoad(l.Run("output", "site"), func() { l.change(replace...) })
		for _, n := range l.Nodes() {
			l.Equal("the generation of "+n.Name, n.Generation, 2)
		}
		l.signIn()
		l.checkMembers(3, 2, version)
		l.checkProviderIDs()
		l.Equal("the cluster", l.identity(), founded)
	})
	l.change("destroy")
}

func TestKubernetesWithoutOctavia(t *testing.T) {
	l, file := startInCloud(t,
		"loadBalancers:\n  api: {role: control, ports: [6443], floatingIP: true, from: *admins}\n", "virtualIPs: {api: {roles: [control], floatingIP: true}}\n")
	l.Serve()
	l.Write("cluster.yaml", file)
	l.stage("one control plane and a worker come up on a virtual IP", func() {
		l.change("up", "-f", "cluster.yaml", "--set", "roles.control.count=1", "--set", "roles.worker.count=1")
		l.signIn()
		l.checkMembers(1, 1, version)
	})
	l.stage("the control plane grows, and the address outlasts its first node", func() {
		l.change("scale", "control", "3")
		l.checkOneHolder(l.sh(l.node("control-0"), ". /etc/kubernetes/muster.sh; echo $API"))
		l.change("replace", l.node("control-0"))
		l.checkMembers(3, 1, version)
	})
	l.change("destroy")
}

func (l *lab) checkProviderIDs() {
	l.T.Helper()
	for _, n := range l.Nodes() {
		l.Equal("the provider id of "+n.Name, l.kubectl("get", "node", n.Name, "-o", "jsonpath={.spec.providerID}"), "openstack:///"+n.ServerID)
	}
}
