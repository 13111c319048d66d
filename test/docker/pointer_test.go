//go:build real

package docker

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

//go:embed testdata/config_server.py
var configServer string

//go:embed testdata/etcd_member.sh
var etcdMember string

// The API's name in OpenShift 4.0, and in later releases.
const (
	earlyAPI = "ocp-api." + domain
	laterAPI = "api-int.ocp." + domain
)

var (
	masters = []string{"ocp-master-0", "ocp-master-1", "ocp-master-2"}
	workers = []string{"ocp-worker-0", "ocp-worker-1"}
)

const bootstrapNode = "ocp-bootstrap-0"

// TestRealPointerCluster follows one cluster that comes up from the three files of openshift-install.
func TestRealPointerCluster(t *testing.T) {
	queue.Join(t)
	l := start(t, "ocp")
	l.stage("six nodes come up from pointer configs", comeUpFromPointers)
	l.stage("etcd has three healthy members", etcdIsHealthy)
	l.stage("dnsmasq serves the names", dnsmasqServesNames)
	l.stage("the firewall passes only the listed ports", firewallPassesListedPorts)
	l.stage("the bootstrap node goes without disturbing the masters", removeBootstrap)
	l.stage("destroy leaves nothing", destroyLeavesNothing)
}

func pointerFile(l lab, bootstraps int) string {
	return l.file(`
networks:
  - {name: ctlplane, cidr: 10.213.32.0/24}
  - {name: internal_api, cidr: 10.213.33.0/24}
serviceNetwork: internal_api
endpoint: {port: 22623}
defaults: {image: %s, firewall: {block: true}}
roles:
  - {name: bootstrap, kind: bootstrap, count: %d, ignition: {file: bootstrap.ign}}
  - {name: master, kind: master, count: 3, ignition: {file: master.ign}}
  - {name: worker, kind: worker, count: 2, ignition: {file: worker.ign}, ports: [53/udp, 8080, 5000-5001/udp]}
`, image, bootstraps)
}

func etcdName(index int) string { return fmt.Sprintf("etcd-%d.ocp.%s", index, domain) }

func comeUpFromPointers(l lab) {
	credentials, err := ignitiontest.NewCredentials(earlyAPI, laterAPI)
	if err != nil {
		l.T.Fatal(err)
	}
	// Compression would not fit this into user-data either.
	noise := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	manifests := hex.EncodeToString(noise)

	master := ignitiontest.Config{
		Files: map[string]string{"/opt/etcd_member.sh": etcdMember},
		Units: map[string]string{
			"etcd-member.service": ignitiontest.Service("Type=notify", "User=etcd", "TimeoutStartSec=5min", "ExecStart=/bin/sh /opt/etcd_member.sh"),
			"kubelet.service":     idleService,
		},
	}

	l.Write("master.ign", ignitiontest.Pointer("2.2.0", "https://"+earlyAPI+":22623/config/master", credentials.CA))
	l.Write("worker.ign", ignitiontest.Pointer("3.1.0", "https://"+laterAPI+":22623/config/worker", credentials.CA))
	l.Write("bootstrap.ign", ignitiontest.Config{
		Files: map[string]string{
			"/opt/openshift/manifests": manifests,
			"/opt/mcs/server.py":       configServer,
			"/opt/mcs/tls.crt":         credentials.Certificate,
			"/opt/mcs/tls.key":         credentials.Key,
			"/opt/mcs/master.ign":      master.JSON("2.2.0"),
			"/opt/mcs/worker.ign":      ignitiontest.Config{Units: map[string]string{"kubelet.service": idleService}}.JSON("3.1.0"),
		},
		Units: map[string]string{
			"bootkube.service":              endlessOneShot,
			"machine-config-server.service": ignitiontest.Service("ExecStart=/usr/bin/python3 /opt/mcs/server.py"),
		},
	}.JSON("3.1.0"))
	harness.Contains(l.T, l.Apply(pointerFile(l, 1)), "6 nodes ready")

	harness.Contains(l.T, l.sh(bootstrapNode, "sha256sum /opt/openshift/manifests"), fmt.Sprintf("%x", sha256.Sum256([]byte(manifests))))
	requests := l.sh(bootstrapNode, "cat /opt/mcs/requests.log")
	for _, node := range masters {
		harness.Contains(l.T, requests, l.address(node)+" "+earlyAPI+":22623/config/master")
		l.checkActive(node, "etcd-member.service", "kubelet.service")
	}
	for _, node := range workers {
		harness.Contains(l.T, requests, l.address(node)+" "+laterAPI+":22623/config/worker")
		l.checkActive(node, "kubelet.service")
	}
	l.PlanIsEmpty()
}

func etcdIsHealthy(l lab) {
	var endpoints, want, got []string
	for i, node := range masters {
		endpoints = append(endpoints, "http://"+etcdName(i)+":2379")
		want = append(want, fmt.Sprintf("etcd-%d [http://%s:2380]", i, etcdName(i)))
		l.Equal("etcd's user on "+node, l.sh(node, "ps -C etcd -o user="), "etcd")
	}
	// A worker asks, so the names and the masters' firewalls are in play.
	etcdctl := "ETCDCTL_API=3 etcdctl --endpoints " + strings.Join(endpoints, ",")
	l.Eventually("every member is healthy", func() error { return l.trySh(workers[0], etcdctl+" endpoint health").Err() })
	var list struct {
		Members []struct {
			Name     string
			PeerURLs []string
		}
	}
	if err := json.Unmarshal([]byte(l.sh(workers[0], etcdctl+" --command-timeout 1m member list -w json")), &list); err != nil {
		l.T.Fatal(err)
	}
	for _, member := range list.Members {
		got = append(got, fmt.Sprint(member.Name, " ", member.PeerURLs))
	}
	slices.Sort(got)
	l.Equal("the members", got, want)
}

func dnsmasqServesNames(l lab) {
	server, address := workers[0], l.address(workers[0])
	l.put(server, "/run/cluster.conf", l.Run("dns", "--format", "dnsmasq"))
	// The node's hosts file has the same names, so dnsmasq must not read it. It returns once it listens.
	l.sh(server, "dnsmasq --conf-file=/run/cluster.conf --no-hosts --no-resolv --bind-interfaces --listen-address="+address)
	check := func(kind, name string, want ...string) {
		l.T.Helper()
		answers := strings.Split(l.sh(masters[0], fmt.Sprintf("dig +short @%s %s %s", address, name, kind)), "\n")
		l.Equal(kind+" "+name, slices.Sorted(slices.Values(answers)), slices.Sorted(slices.Values(want)))
	}

	api, services := []string{l.address(bootstrapNode)}, []string{}
	for i, node := range masters {
		api, services = append(api, l.address(node)), append(services, "0 10 2380 "+etcdName(i)+".")
		for _, name := range []string{etcdName(i), fmt.Sprintf("ocp-etcd-%d.%s", i, domain)} {
			check("A", name, l.Node(node).Addresses["internal_api"])
		}
	}
	for _, name := range []string{earlyAPI, laterAPI, "api.ocp." + domain} {
		check("A", name, api...)
	}
	check("SRV", "_etcd-server-ssl._tcp.ocp."+domain, services...)
}

func removeBootstrap(l lab) {
	runs := func() (all []string) {
		for _, node := range masters {
			all = append(all, l.runs(node, "etcd-member.service", "kubelet.service", "muster-agent.service"))
		}
		return all
	}
	before, gone := runs(), l.address(bootstrapNode)
	l.checkRemoves([]string{bootstrapNode}, func() { harness.Contains(l.T, l.Apply(pointerFile(l, 0), "--allow-delete"), "5 nodes ready") })
	for _, node := range masters {
		l.Eventually(node+" has dropped the bootstrap node's address", func() error {
			if hosts := l.sh(node, "cat /etc/hosts"); slices.Contains(strings.Fields(hosts), gone) || !strings.Contains(hosts, laterAPI) {
				return fmt.Errorf("its hosts file is\n%s", hosts)
			}
			return nil
		})
		l.AwaitPhase(node, "ready")
	}
	etcdIsHealthy(l)
	l.Equal("the masters' units", runs(), before)
	l.PlanIsEmpty()
}
