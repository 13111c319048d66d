//go:build real

package openstack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/test/harness"
)

// tenantFile is for the zone where nothing boots. Its addresses exist only in Neutron, and nothing connects to them.
// The low parallelism leaves most of an apply undone when its first server appears.
func (l *lab) tenantFile(masterImage, masterFlavor string) string {
	return l.file(fmt.Sprintf(`
provider: {openstack: {cloud: lab, externalNetwork: public}}
parallelism: 2
networks: [{name: tenant, cidr: 10.213.140.0/24, create: true}]
roles:
  - {name: master, kind: master, count: 1, image: %s, flavor: %s, volume: {size: 1}}
  - {name: worker, kind: worker, count: 3, image: blank, flavor: m1.tiny}`, masterImage, masterFlavor))
}

// One of the ports is the router's.
var tenantCounts = map[string]int{
	"networks": 1, "subnets": 1, "routers": 1, "security-groups": 4, "servers": 4, "ports": 5, "floatingips": 4, "volumes": 1,
}

// TestRealChanges takes one cluster through its life, because building one is most of the cost.
func TestRealChanges(t *testing.T) {
	t.Parallel()
	l := startLab(t, cloudsFile(t))
	l.Write("cluster.yaml", l.tenantFile("blank", "m1.tiny"))

	t.Log("the daemon is killed in the middle of an apply")
	l.killDuringApply()
	l.Serve()
	l.Eventually("the daemon has finished the plan by itself", func() error {
		for _, n := range l.Nodes() {
			if n.Phase == "failed" {
				t.Fatalf("%s failed: %s", n.Name, n.Reason)
			} else if n.Phase != "booting" || n.FloatingIP == "" {
				return fmt.Errorf("a node is %+v", n)
			}
		}
		return l.Try("plan", "-f", "cluster.yaml", "--detailed-exitcode").Err()
	})
	l.checkTenant()

	t.Log("a server is deleted by hand")
	l.mendsDeletedServer(l.node("worker-1"))

	t.Log("a new flavor needs --allow-delete")
	l.replacesMaster("blank", "m1.small", "flavor", func() harness.Result {
		return l.Try("apply", "-f", "cluster.yaml", "--no-wait", "--yes", "--allow-delete")
	})

	t.Log("a new image needs the cluster's name")
	l.replacesMaster("other", "m1.small", "image", func() harness.Result {
		return l.Answer(l.name+"\n", "apply", "-f", "cluster.yaml", "--no-wait")
	})

	t.Log("replace keeps the port, the floating IP and the volume")
	l.replaceKeepsTheRest(l.node("master-0"))

	l.checkTenant()
	l.destroyLeavesNothing()
}

func (l *lab) replaceKeepsTheRest(name string) {
	before, volumes, resources := l.Node(name), l.cloud.server(name).Volumes, l.cloud.resources()
	l.Run("replace", name, "--yes", "--no-wait")
	if server := l.checkNewServer(before); len(volumes) != 1 || !slices.Equal(server.Volumes, volumes) {
		l.T.Errorf("the new server has the volumes %v, want the old one's, %v", server.Volumes, volumes)
	}
	after := l.cloud.resources()
	for _, kind := range []string{"ports", "floatingips", "volumes"} {
		if diff := cmp.Diff(resources[kind], after[kind]); diff != "" || len(after[kind]) == 0 {
			l.T.Errorf("the cloud's %s are %v, and differ (-before +after):\n%s", kind, after[kind], diff)
		}
	}
}

// killDuringApply ends the command as well, so that only the daemon can finish the work.
func (l *lab) killDuringApply() {
	ctx, cancel := context.WithCancel(l.T.Context())
	defer cancel()
	ended := make(chan harness.Result, 1)
	go func() { ended <- harness.Capture(l.Command(ctx, "apply", "-f", "cluster.yaml", "--yes", "--no-wait")) }()
	l.Eventually("Nova has a server", func() error {
		if len(ended) > 0 {
			l.T.Fatalf("the apply ended too soon: %+v", <-ended)
		}
		if len(l.cloud.list(l.cloud.nova, "servers")) == 0 {
			return errors.New("it has none")
		}
		return nil
	})
	l.Stop(syscall.SIGKILL)
	cancel()
	<-ended
	counts := l.cloud.counts()
	l.T.Logf("the kill left %v", counts)
	if cmp.Equal(counts, tenantCounts) {
		l.T.Fatal("the kill came after the apply's last call")
	}
}

// checkTenant wants exactly the wanted resources, and the addresses that Nova and Neutron have in "muster nodes".
func (l *lab) checkTenant() {
	l.T.Helper()
	if diff := cmp.Diff(tenantCounts, l.cloud.counts()); diff != "" {
		l.T.Errorf("the cloud differs (-want +got):\n%s", diff)
	}
	ports, floatingIPs := l.cloud.list(l.cloud.neutron, "ports"), l.cloud.list(l.cloud.neutron, "floatingips")
	table := strings.Split(l.Run("nodes"), "\n")
	for _, suffix := range []string{"master-0", "worker-0", "worker-1", "worker-2"} {
		server := l.cloud.server(l.node(suffix))
		port := slices.IndexFunc(ports, func(p resource) bool { return p.DeviceID == server.ID })
		at := slices.IndexFunc(floatingIPs, func(f resource) bool { return port >= 0 && f.PortID == ports[port].ID })
		if server.Status != "ACTIVE" || at < 0 {
			l.T.Fatalf("%s is %s; want it active, with a port and a floating IP among\n%+v\n%+v", server.Name, server.Status, ports, floatingIPs)
		}
		private, floating := floatingIPs[at].FixedIP, floatingIPs[at].FloatingIP
		if n := l.Node(server.Name); n.ServerID != server.ID || n.Addresses["tenant"] != private || n.FloatingIP != floating {
			l.T.Errorf("the roster has %+v, want server %s at %s and %s", n, server.ID, private, floating)
		}
		if !slices.ContainsFunc(table, func(row string) bool {
			cells := strings.Fields(row)
			return slices.Contains(cells, server.Name) && slices.Contains(cells, private) && slices.Contains(cells, floating)
		}) {
			l.T.Errorf("no row has %s, %s and %s in\n%s", server.Name, private, floating, strings.Join(table, "\n"))
		}
	}
}

// change is an entry of "muster plan -o json".
type change struct {
	Action, Kind, Name, Reason string
	Destructive                bool
}

func (l *lab) onlyChange() change {
	l.T.Helper()
	changes := harness.JSON[struct{ Changes []change }](l.Cluster, "plan", "-f", "cluster.yaml", "-o", "json").Changes
	// A changed file is itself a change, of the kinds cluster and role.
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.Kind == "cluster" || c.Kind == "role" })
	if len(changes) != 1 {
		l.T.Fatalf("the plan has %+v, want one change", changes)
	}
	return changes[0]
}

func (l *lab) mendsDeletedServer(name string) {
	before := l.Node(name)
	l.cloud.deleteServer(before.ServerID)
	l.Eventually("Nova has deleted it", func() error { return l.cloud.serverIsGone(before.ServerID) })
	want := change{Action: "create", Kind: "server", Name: name, Reason: "was " + before.ServerID + ", which is gone"}
	if got := l.onlyChange(); got != want {
		l.T.Errorf("the plan has %+v, want %+v", got, want)
	}
	l.Run("apply", "-f", "cluster.yaml", "--yes", "--no-wait")
	l.checkNewServer(before)
}

// replacesMaster checks that nothing short of consent replaces the master's server.
func (l *lab) replacesMaster(image, flavor, field string, consent func() harness.Result) {
	before, stored := l.Node(l.node("master-0")), l.Run("config")
	volumes := l.cloud.server(before.Name).Volumes
	l.Write("cluster.yaml", l.tenantFile(image, flavor))
	want := change{Action: "replace", Kind: "server", Name: before.Name, Reason: field + " cannot change in place", Destructive: true}
	if got := l.onlyChange(); got != want {
		l.T.Errorf("the plan has %+v, want %+v", got, want)
	}
	l.Refuses([]string{"apply", "-f", "cluster.yaml", "--no-wait", "--yes"}, "nothing was changed", before.Name, "--allow-delete")
	if result := l.Answer("yes\n", "apply", "-f", "cluster.yaml", "--no-wait"); result.Code != 1 || !strings.Contains(result.Stderr, "not the cluster's name") {
		l.T.Errorf("a plain yes gave %+v", result)
	}
	if l.cloud.server(before.Name).ID != before.ServerID || l.Run("config") != stored {
		l.T.Fatal("a refused apply changed the server or the spec")
	}

	if err := consent().Err(); err != nil {
		l.T.Fatal(err)
	}
	server := l.checkNewServer(before)
	if got := l.cloud.nameOf("image", server.Image.ID) + " " + l.cloud.nameOf("flavor", server.Flavor.ID); got != image+" "+flavor {
		l.T.Errorf("the new server has %s, want %s %s", got, image, flavor)
	}
	if len(volumes) != 1 || !slices.Equal(server.Volumes, volumes) {
		l.T.Errorf("the new server has the volumes %v, want the old one's, %v", server.Volumes, volumes)
	}
}

// checkNewServer wants the node on a new server with its old addresses, and an empty plan.
func (l *lab) checkNewServer(before harness.Node) resource {
	l.T.Helper()
	server := l.cloud.server(before.Name)
	want := before
	want.ServerID, want.Generation = server.ID, before.Generation+1
	got := l.Node(before.Name)
	want.Phase, want.Reason = "booting", got.Reason
	if diff := cmp.Diff(want, got); diff != "" || server.ID == before.ServerID {
		l.T.Errorf("%s had server %s and has %s; it differs (-want +got):\n%s", before.Name, before.ServerID, server.ID, diff)
	}
	l.PlanIsEmpty()
	return server
}
