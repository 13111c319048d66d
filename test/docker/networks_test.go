//go:build real

package docker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

// Each hook logs its name, and which of the results of the network, hosts and hiera steps it can see.
const witnessScript = `seen=
ip -o address | grep -qF " $MUSTER_TENANT_ADDRESS " && seen="$seen address"
grep -qF " $MUSTER_TENANT_FQDN " /etc/hosts && seen="$seen hosts"
test -e /etc/puppet/hiera.yaml && seen="$seen hiera"
echo "%s:$seen" >>/var/log/order
`

// A container's kernel may have no VLANs, so the address goes on the primary network's interface.
const tenantScript = `set -e
link=$(ip -o address show to "$MUSTER_CTLPLANE_IP" | cut -d' ' -f2)
ip address add "$MUSTER_TENANT_ADDRESS" dev "$link" label "$link:v$MUSTER_TENANT_VLAN"
for route in $MUSTER_TENANT_ROUTES; do ip route add "${route%,*}" via "${route#*,}"; done
`

func sevenNetworksFile(l lab, workers int, workerLevel string) string {
	return strings.Replace(l.file(`
networks:
  - {name: ctlplane, cidr: 10.213.110.0/24}
  - {name: external, cidr: 10.213.111.0/24, gateway: 10.213.111.254, pool: {start: 10.213.111.50, end: 10.213.111.59}}
  - {name: internal_api, cidr: 10.213.112.0/24}
  - {name: storage, cidr: "fd5e:213:119::/64"}
  - {name: storage_mgmt, cidr: 10.213.114.0/24}
  - {name: tenant, cidr: 10.213.115.0/24, unattached: true, vlan: 50, routes: [{destination: 10.213.117.0/24, nexthop: 10.213.115.1}]}
  - {name: management, cidr: 10.213.116.0/24}
serviceNetMap: {openshift_master: internal_api, haproxy: external}
hostnameMap: {%[1]s-novacompute-1: %[1]s-big}
extraConfig: {level: cluster}
defaults:
  image: %[2]s
  services: [haproxy]
  preNetwork: {file: pre-network.sh}
  networkConfig: {file: network.sh}
  upgradeInit: {file: upgrade-init.sh}
  preConfig: {file: pre-config.sh}
  configCommand: {file: config-command.sh}
roles:
  - {name: Controller, kind: master, count: 3, fixedIPs: {internal_api: [10.213.112.111, 10.213.112.112, 10.213.112.113]}}
  - name: Worker
    kind: worker
    count: %[3]d
    hostnameFormat: "%%stackname%%-novacompute-%%index%%"
    networks: [internal_api, storage, tenant]
    extraConfig: {level: %[4]s}
`, l.name, image, workers, workerLevel), "{docker: {", "{docker: {ipv4Ranges: {storage: 10.213.119.0/24}, ", 1)
}

// seat is a node of that file, with the address that it must have on each of its own networks.
type seat struct {
	name      string
	addresses map[string]string
}

func seats(l lab) []seat {
	var all []seat
	for i, suffix := range []string{"controller-0", "controller-1", "controller-2", "novacompute-0", "big"} {
		addresses := map[string]string{"ctlplane": fmt.Sprint("10.213.110.", 2+i), "internal_api": fmt.Sprint("10.213.112.", i-1),
			"storage": fmt.Sprint("fd5e:213:119::", 2+i), "tenant": fmt.Sprint("10.213.115.", 2+i)}
		if i < 3 {
			maps.Copy(addresses, map[string]string{"external": fmt.Sprint("10.213.111.", 50+i), "internal_api": fmt.Sprint("10.213.112.", 111+i),
				"storage_mgmt": fmt.Sprint("10.213.114.", 2+i), "management": fmt.Sprint("10.213.116.", 2+i)})
		}
		all = append(all, seat{l.node(suffix), addresses})
	}
	return all
}

func (s seat) on(network string) string {
	if address, own := s.addresses[network]; own {
		return address
	}
	return s.addresses["ctlplane"]
}

func (s seat) hostsEntry() string {
	lines := fmt.Sprintf("%s %s.%s %[2]s\n", s.on("internal_api"), s.name, domain)
	for _, network := range []string{"external", "internal_api", "storage", "storage_mgmt", "tenant", "management", "ctlplane"} {
		lines += fmt.Sprintf("%s %s.%s.%s %[2]s.%[3]s\n", s.on(network), s.name, strings.ReplaceAll(network, "_", ""), domain)
	}
	return lines
}

const (
	firstOrder = "pre-network:\nnetwork:\nupgrade-init: address hosts\npre-config: address hosts hiera" + configRun
	configRun  = "\nconfig-command: address hosts hiera"
)

func TestRealSevenNetworks(t *testing.T) {
	queue.Join(t)
	l := start(t, "multi")
	for _, hook := range []string{"pre-network", "upgrade-init", "pre-config", "config-command"} {
		l.Write(hook+".sh", fmt.Sprintf(witnessScript, hook))
	}
	l.Write("network.sh", fmt.Sprintf(witnessScript, "network")+tenantScript)
	l.Apply(sevenNetworksFile(l, 2, "first"))
	l.PlanIsEmpty()

	l.stage("names and hosts lines", namesAndHostsLines)
	l.stage("only the network step makes the unattached address", unattachedAddress)
	l.stage("steps run in order", stepOrder)
	l.stage("hiera", hieraAnswers)
	l.stage("one role's extra config runs its config command alone", oneRoleReconfigures)
	l.stage("a node comes and goes, and the others only note it", othersOnlyNoteANode)
	l.stage("destroy leaves nothing", destroyLeavesNothing)
}

func namesAndHostsLines(l lab) {
	var lines string
	for _, s := range seats(l) {
		lines += s.hostsEntry()
	}
	l.Equal("muster hosts", l.Run("hosts"), lines)
	for _, s := range seats(l) {
		l.Equal("the host name", l.sh(s.name, "hostname"), s.name)
		l.Equal("the addresses that "+s.name+" reports", l.Node(s.name).Addresses, s.addresses)
		harness.Contains(l.T, l.sh(s.name, "cat /etc/hosts"), "overwritten\n"+lines+"10.213.112.111 multi-etcd-0.")
	}
	worker, big := l.node("novacompute-0"), l.node("big")
	l.Equal("a look-up", strings.Fields(l.sh(worker, "getent ahostsv4 "+big+".internalapi"))[:3], []string{"10.213.112.3", "STREAM", big + ".internalapi." + domain})
	harness.Contains(l.T, l.sh(worker, "timeout 60 bash -c 'head -1 </dev/tcp/"+big+".storage/22'"), "SSH-2.0")
	harness.Contains(l.T, l.program("docker", "network", "inspect", "--format={{json .IPAM.Config}}", "muster-multi-external", "muster-multi-storage"),
		`"Gateway":"10.213.111.254"`, `"Subnet":"10.213.119.0/24"`)

	want := map[string]string{"canonical": big + "." + domain}
	for network := range seats(l)[0].addresses {
		want[network] = big + "." + strings.ReplaceAll(network, "_", "") + "." + domain
	}
	l.Equal("the hostname map", harness.JSON[[]struct{ Hostnames map[string]string }](l.Cluster, "nodes", "-o", "json")[4].Hostnames, want)
}

func unattachedAddress(l lab) {
	if _, networks := l.owned(); len(networks) != 6 || slices.Contains(networks, "muster-multi-tenant") {
		l.T.Errorf("Docker has the networks %v, want all but tenant", networks)
	}
	for _, s := range seats(l) {
		harness.Contains(l.T, l.sh(s.name, "ip -o address show to "+s.on("tenant")+"; ip route"), s.on("tenant")+"/24", ":v50", "10.213.117.0/24 via 10.213.115.1")
	}
	// The node reports what it has, and the hosts lines say what is reserved for it.
	s := seats(l)[4]
	link := l.sh(s.name, "ip -o address show to "+s.on("tenant")+" | cut -d' ' -f2")
	l.sh(s.name, "ip address del "+s.on("tenant")+"/24 dev "+link)
	l.Await(s.name, "reports no tenant address", func(n harness.Node) bool { return n.Addresses["tenant"] == "" })
	harness.Contains(l.T, l.Run("hosts"), s.hostsEntry())
	l.sh(s.name, "ip address add "+s.on("tenant")+"/24 dev "+link)
	l.Await(s.name, "reports it again", func(n harness.Node) bool { return n.Addresses["tenant"] == s.on("tenant") })
}

func stepOrder(l lab) {
	for _, s := range seats(l) {
		l.Equal("the hooks of "+s.name, l.sh(s.name, "cat /var/log/order"), firstOrder)
		var steps []string
		for _, event := range l.Why(s.name).Timeline {
			if step, is := strings.CutPrefix(event.Stage, "step "); is {
				steps = append(steps, step)
			}
		}
		l.Equal("the steps of "+s.name, steps, []string{"pre-network", "network", "hosts", "upgrade-init", "hiera", "pre-config", "firewall", "config-command"})
	}
}

func (l lab) hiera(node string, keys ...string) []string {
	l.T.Helper()
	return strings.Fields(l.sh(node, "for key in "+strings.Join(keys, " ")+`; do hiera -c /etc/puppet/hiera.yaml "$key"; done`))
}

func hieraAnswers(l lab) {
	for level, s := range map[string]seat{"cluster": seats(l)[1], "first": seats(l)[4]} {
		l.Equal("hiera on "+s.name, l.hiera(s.name, "fqdn_internal_api", "storage_uri", "haproxy_ip", "level"),
			[]string{s.name + ".internalapi." + domain, "[" + s.on("storage") + "]", s.on("external"), level})
	}
}

// checkConfigRuns wants the workers to have run the config command a second time, and nothing else to have run again.
func checkConfigRuns(l lab) {
	for i, s := range seats(l) {
		want := firstOrder
		if i >= 3 {
			want += configRun
		}
		l.Equal("the hooks of "+s.name, l.sh(s.name, "cat /var/log/order"), want)
	}
}

func oneRoleReconfigures(l lab) {
	l.Apply(sevenNetworksFile(l, 2, "second"))
	checkConfigRuns(l)
	l.Equal("the new value", l.hiera(l.node("big"), "level"), []string{"second"})
}

func othersOnlyNoteANode(l lab) {
	// It holds the summary's sequence number, which rises if a node leaves ready.
	memories := func() (all []string) {
		for _, s := range seats(l) {
			all = append(all, l.sh(s.name, "cat /var/lib/muster-agent/memory.json"))
		}
		return all
	}
	before := memories()
	for _, workers := range []int{3, 2} {
		l.Apply(sevenNetworksFile(l, workers, "second"), "--allow-delete")
		lines := l.Run("hosts")
		l.Equal("the number of lines", strings.Count(lines, "\n"), 8*(3+workers))
		for _, s := range seats(l) {
			l.Eventually(s.name+" has the new lines", func() error {
				if hosts := l.sh(s.name, "cat /etc/hosts"); !strings.Contains(hosts, lines+"10.213.112.111 multi-etcd-0.") {
					return fmt.Errorf("its hosts file is\n%s", hosts)
				}
				return nil
			})
		}
	}
	l.Equal("the other nodes' summaries", memories(), before)
	checkConfigRuns(l)
}

func TestRealIPv6Primary(t *testing.T) {
	queue.Join(t)
	l := start(t, "six")
	l.Apply(strings.Replace(l.file(`
networks: [{name: ctlplane, cidr: "fd5e:213:118::/64", gateway: "fd5e:213:118::fe"}]
roles: [{name: n, count: 2, image: %s, fixedIPs: {ctlplane: ["fd5e:213:118::a", "fd5e:213:118::b"]}}]
`, image), "{docker: {", "{docker: {ipv4Ranges: {ctlplane: 10.213.118.0/24}, ", 1))
	l.PlanIsEmpty()
	l.Equal("the reported address", l.address("six-n-1"), "fd5e:213:118::b")
	harness.Contains(t, l.sh("six-n-0", "getent hosts six-n-1.ctlplane"), "fd5e:213:118::b")
	l.Eventually("the nodes gossip", func() error {
		return l.trySh("six-n-0", "muster-agent members | grep 'six-n-1.*alive'").Err()
	})
}
