package process

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestNamesFollowTheFleetAndAddressesStay(t *testing.T) {
	f := start(t)
	tenant := f.service + "."
	file := func(masters, workers int, workerKeys string) string {
		return fmt.Sprintf(`apiVersion: muster/v1
name: demo
domain: example.test
provider: {process: {}}
networks:
  - {name: ctlplane, cidr: %[1]s.0/24, gateway: %[1]s.254, pool: {start: %[1]s.100, end: %[1]s.109}}
  - {name: tenant_a, cidr: %[2]s0/24, unattached: true}
roles:
  - {name: m, kind: master, count: %[3]d, networks: ctlplane, fixedIPs: {ctlplane: [%[1]s.7, %[1]s.100]}}
  - {name: w, kind: worker, count: %[4]d, %[5]s}
`, f.primary, tenant, masters, workers, workerKeys)
	}
	awaitBlock := func(node, lines string) {
		t.Helper()
		f.Eventually(node+" has the lines", func() error {
			_, block, _ := strings.Cut(f.read(node, "etc/hosts"), "overwritten\n")
			block, _, _ = strings.Cut(block, f.primary+".7 demo-etcd-0")
			return equal(block, lines)
		})
	}

	f.Refuses([]string{"hosts"}, "there is no cluster")
	f.Apply(file(1, 2, ""))
	lines := f.Run("hosts")
	harness.Contains(t, lines, f.primary+".7 demo-m-0.tenanta.example.test demo-m-0.tenanta\n",
		f.primary+".102 demo-w-1.example.test demo-w-1\n"+tenant+"3 demo-w-1.tenanta.example.test demo-w-1.tenanta\n")
	harness.Contains(t, f.read("demo-m-0", "etc/hosts"), lines)
	if n := f.Node("demo-w-1"); len(n.Addresses) != 1 || !strings.Contains(n.Reason, "no interface has an address on tenant_a") {
		t.Errorf("with no network step, the node is %+v", n)
	}
	hostnames := harness.JSON[[]struct{ Hostnames map[string]string }](f.Cluster, "nodes", "-o", "json")[0].Hostnames
	must(t, equal(fmt.Sprint(hostnames), "map[canonical:demo-m-0.example.test ctlplane:demo-m-0.ctlplane.example.test tenant_a:demo-m-0.tenanta.example.test]"))

	// The memory holds the summary's sequence number, which would rise if the node left ready.
	const memory = "var/lib/muster-agent/memory.json"
	before := f.read("demo-w-1", memory)
	f.Apply(file(2, 1, "skipIndexes: 0"), "--allow-delete")
	lines = f.Run("hosts")
	if strings.Contains(lines, "demo-w-0") || !strings.Contains(lines, f.primary+".100 demo-m-1.example.test") {
		t.Errorf("muster hosts gives:\n%s", lines)
	}
	awaitBlock("demo-w-1", lines)
	must(t, equal(f.read("demo-w-1", memory), before))

	// Lower addresses are free now, and only the daemon's record says which were the node's.
	f.Stop(syscall.SIGKILL)
	f.kill("demo-w-1")
	must(t, os.RemoveAll(f.path("demo-w-1")))
	f.Serve()
	f.Apply(file(2, 1, "skipIndexes: 0"))
	must(t, equal(f.Run("hosts"), lines))
	awaitBlock("demo-w-1", lines)

	f.Apply(file(2, 1, "skipIndexes: 0, inHostsFiles: false"))
	at := strings.Index(lines, f.primary+".102 demo-w-1")
	awaitBlock("demo-m-0", lines[:at])
	awaitBlock("demo-w-1", lines[at:]+lines[:at])

	f.Write("cluster.yaml", strings.Replace(file(2, 1, "skipIndexes: 0"), ", unattached: true", "", 1))
	f.Refuses([]string{"plan", "-f", "cluster.yaml"}, "cannot change between attached and unattached")
}
