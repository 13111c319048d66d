package docker

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
)

func testSpec() *cluster.Spec {
	return &cluster.Spec{
		Name: "dockertest", Parallelism: 4, Provider: cluster.Provider{Docker: &cluster.Docker{}},
		Networks: []cluster.Network{
			{Name: "ctl", CIDR: netip.MustParsePrefix("10.213.10.0/24")},
			{Name: "api", CIDR: netip.MustParsePrefix("10.213.11.0/24")},
		},
		Roles: []cluster.Role{
			{Name: "a", Count: 1, Networks: []string{"ctl"}},
			{Name: "b", Count: 1, Networks: []string{"ctl", "api"}},
		},
	}
}

func summarise(changes []plan.Change) []string {
	var lines []string
	for _, change := range changes {
		line := fmt.Sprint(change.Action, " ", change.Key)
		if change.Destructive {
			line += " (destructive)"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestChanges(t *testing.T) {
	const node = "dockertest-a-0"
	for _, test := range []struct {
		name  string
		alter func(*provider.Cluster, *container.Summary)
		want  []string
	}{
		{"settled", func(*provider.Cluster, *container.Summary) {}, nil},
		{"stopped", func(_ *provider.Cluster, c *container.Summary) { c.State = container.StateExited }, nil},
		{"on a network of the operator's", func(_ *provider.Cluster, c *container.Summary) {
			c.NetworkSettings.Networks["theirs"] = endpointAt(netip.MustParseAddr("10.9.9.9"))
		}, nil},
		{"renamed, but known by id", func(cl *provider.Cluster, c *container.Summary) {
			c.Names, cl.Known = []string{"/other"}, map[plan.Key]string{serverKey(node): c.ID}
		}, nil},
		{"a copy that inherited the marks", func(_ *provider.Cluster, c *container.Summary) { c.Names = []string{"/" + node + "0"} },
			[]string{"create server " + node}},
		{"disconnected", func(_ *provider.Cluster, c *container.Summary) { c.NetworkSettings = nil },
			[]string{"update server " + node}},
		{"never started", func(_ *provider.Cluster, c *container.Summary) { c.State = container.StateCreated },
			[]string{"replace server " + node}},
		{"dead", func(_ *provider.Cluster, c *container.Summary) { c.State = container.StateDead },
			[]string{"replace server " + node + " (destructive)"}},
		{"egress", func(cl *provider.Cluster, _ *container.Summary) { cl.Spec.Provider.Docker.Egress = true },
			[]string{"replace network ctl", "update server " + node}},
		{"nested", func(cl *provider.Cluster, _ *container.Summary) { cl.Spec.Provider.Docker.Nested = true },
			[]string{"replace server " + node + " (destructive)"}},
		{"nested from the start", func(cl *provider.Cluster, c *container.Summary) {
			cl.Spec.Provider.Docker.Nested, c.Labels[labelNested] = true, "true"
		}, nil},
		{"another gateway", func(cl *provider.Cluster, _ *container.Summary) {
			cl.Spec.Networks[0].GatewayIP = netip.MustParseAddr("10.213.10.254")
		}, []string{"replace network ctl", "replace server " + node + " (destructive)"}},
		{"another fixed primary address", func(cl *provider.Cluster, _ *container.Summary) {
			cl.Spec.Roles[0].FixedIPs = map[string][]netip.Addr{"ctl": {netip.MustParseAddr("10.213.10.8")}}
		}, []string{"replace server " + node + " (destructive)"}},
		{"an unattached network", func(cl *provider.Cluster, _ *container.Summary) {
			cl.Spec.Networks, cl.Spec.Roles[0].Networks = testSpec().Networks, []string{"ctl", "api"}
			cl.Spec.Networks[1].Unattached = true
		}, nil},
		{"a new primary range", func(cl *provider.Cluster, _ *container.Summary) {
			cl.Spec.Networks[0].CIDR = netip.MustParsePrefix("10.213.13.0/24")
		}, []string{"replace network ctl", "replace server " + node + " (destructive)"}},
		{"a wider primary range with another gateway", func(cl *provider.Cluster, _ *container.Summary) {
			cl.Spec.Networks[0].CIDR = netip.MustParsePrefix("10.213.8.0/22")
		}, []string{"replace network ctl", "replace server " + node + " (destructive)"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := provider.Cluster{ID: "id", Spec: testSpec()}
			c.Spec.Networks, c.Spec.Roles = c.Spec.Networks[:1], c.Spec.Roles[:1]
			ctl := network.Summary{
				ID: "n1", Name: "muster-dockertest-ctl", Internal: true, Labels: map[string]string{labelClusterID: "id", labelNetwork: "ctl"},
				IPAM: network.IPAM{Config: []network.IPAMConfig{{Subnet: "10.213.10.0/24"}}},
			}
			found := container.Summary{
				ID: "c1", Names: []string{"/" + node}, State: container.StateRunning,
				Labels: map[string]string{labelClusterID: "id", labelNode: node, labelAddress: "10.213.10.7", labelGateway: "10.213.10.1"},
				NetworkSettings: &container.NetworkSettingsSummary{
					Networks: map[string]*network.EndpointSettings{ctl.Name: endpointAt(netip.MustParseAddr("10.213.10.7"))},
				},
			}
			test.alter(&c, &found)
			wanted, existing := newSurvey(c, []network.Summary{ctl}, []container.Summary{found}).Resources()
			changes := plan.Diff(wanted, existing, c.Known)
			if got := summarise(changes); !slices.Equal(got, test.want) {
				t.Errorf("changes = %q, want %q", got, test.want)
			}
			if _, err := plan.Tasks(changes); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestNoDaemon(t *testing.T) {
	socket := "unix://" + filepath.Join(t.TempDir(), "none")
	t.Setenv("DOCKER_HOST", socket)
	if _, err := New(nil).Survey(t.Context(), provider.Cluster{ID: "id", Spec: testSpec()}); err == nil || !strings.Contains(err.Error(), socket) {
		t.Errorf("error = %v, want it to name %s", err, socket)
	}
}
