//go:build real

package docker

import (
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
	"github.com/muster/muster/internal/cluster"
)

const (
	nodeImage = "muster-lab-node"
	testLabel = "muster.test.suite=docker-provider"
)

// cli runs the docker command, which sees the daemon without the provider's help.
func cli(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("docker", args...).CombinedOutput() //nolint:noctx // also runs in clean-ups
	if err != nil {
		t.Fatalf("docker %s: %v: %s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

func harness() providertest.Harness {
	spec := testSpec()
	spec.Provider.Docker.Labels = map[string]string{"muster.test": "1", "muster.test.suite": "docker-provider"}
	for i := range spec.Roles {
		spec.Roles[i].Image = nodeImage
	}
	return providertest.Harness{
		New:  func() provider.Provider { return New(nil) },
		Spec: spec,
		Boot: func(string, string) (provider.Boot, error) {
			return provider.Boot{UserData: []byte("#cloud-config\n{}\n")}, nil
		},
		Delete: func(t *testing.T, _, id string) { cli(t, "rm", "--force", "--volumes", id) },
		Holdings: func(t *testing.T) []string {
			return strings.Fields(cli(t, "ps", "-aq", "--filter", "label="+testLabel) + " " + cli(t, "network", "ls", "-q", "--filter", "label="+testLabel))
		},
	}
}

func TestRealContract(t *testing.T) { providertest.Run(t, harness()) }

func TestRealChangesToOneNode(t *testing.T) {
	const node = "dockertest-a-0"
	h := harness()
	h.Spec.Roles[1].Count = 0
	c := providertest.NewCluster(t, h)
	role := &c.Spec.Roles[0]
	id := c.Apply(t).Server(node).ServerID
	apply := func(what string, keepsServer bool, want ...string) {
		t.Helper()
		view := c.Apply(t)
		if got := summarise(view.Changes); !slices.Equal(got, want) {
			t.Fatalf("%s: changes = %q, want %q", what, got, want)
		}
		now := view.Server(node).ServerID
		if (now == id) != keepsServer {
			t.Fatalf("%s: the server went from %.12s to %.12s", what, id, now)
		}
		id = now
	}
	wantAddresses := func(want ...string) {
		t.Helper()
		got := strings.Fields(cli(t, "exec", node, "hostname", "-I"))
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("the node has %v, want %v", got, want)
		}
	}
	wantAddresses("10.213.10.2")

	role.Networks = []string{"ctl", "api"}
	apply("joining a network", true, "update server "+node)
	wantAddresses("10.213.10.2", "10.213.11.2")

	c.Spec.Networks = []cluster.Network{c.Spec.Networks[0], {Name: "api", CIDR: netip.MustParsePrefix("10.213.11.128/25")}}
	apply("moving a network", true, "replace network api", "update server "+node)
	wantAddresses("10.213.10.2", "10.213.11.130")

	cli(t, "kill", node)
	if state := c.Settled(t).Server(node).State; state != provider.Stopped {
		t.Errorf("a stopped container is %q", state)
	}
	cli(t, "network", "rm", "muster-dockertest-ctl", "muster-dockertest-api")
	apply("networks pruned under a stopped node", true, "create network ctl", "create network api", "update server "+node)
	cli(t, "start", node)
	wantAddresses("10.213.10.2", "10.213.11.130")

	c.Spec.Networks, role.Networks = c.Spec.Networks[:1], role.Networks[:1]
	apply("dropping a network", true, "update server "+node, "delete network api")
	wantAddresses("10.213.10.2")

	volume := cli(t, "inspect", "--format", "{{range .Mounts}}{{.Name}}{{end}}", node)
	role.Image += ":latest"
	apply("another image", false, "replace server "+node+" (destructive)")
	wantAddresses("10.213.10.2")
	if volume == "" || strings.Contains(cli(t, "volume", "ls", "-q"), volume) {
		t.Errorf("the old server's volume %q is still there", volume)
	}

	// What a kill leaves: a container that was never started, seen by the next survey or landing just after it.
	for _, late := range []bool{false, true} {
		h.Delete(t, node, id)
		view := c.Plan(t)
		var err error
		if id, err = view.Survey.(*survey).makeContainer(t.Context(), node, 1); err != nil {
			t.Fatal(err)
		}
		if !late {
			apply("a kill before the start", false, "replace server "+node)
		} else if got, err := view.Do(t.Context(), plan.Task{Change: view.Changes[0]}, c.Journal.Boot); got != id || err != nil {
			t.Fatalf("create = %.12s, %v; want it to finish %.12s", got, err, id)
		}
		wantAddresses("10.213.10.2")
	}
}

func TestRealRefusalsChangeNothing(t *testing.T) {
	const other = "dockertest-other"
	cli(t, "network", "create", "--internal", "--label", "muster.test=1", "--subnet", "10.213.12.0/24", other)
	t.Cleanup(func() { cli(t, "network", "rm", other) })
	cli(t, "create", "--name", "dockertest-b-1", "--label", "muster.test=1", "--network", "none", nodeImage)
	t.Cleanup(func() { cli(t, "rm", "--volumes", "dockertest-b-1") })
	overlapping := cluster.Network{Name: "api", CIDR: netip.MustParsePrefix("10.213.12.128/25")}

	for want, spoil := range map[string]func(*cluster.Spec){
		`role b: Docker has no image "muster-no-such-image"`:                      func(s *cluster.Spec) { s.Roles[1].Image = "muster-no-such-image" },
		"node dockertest-b-1: a container that is not this cluster's":             func(s *cluster.Spec) { s.Roles[1].Count = 2 },
		"10.213.12.128/25 overlaps 10.213.12.0/24 of the Docker network " + other: func(s *cluster.Spec) { s.Networks[1] = overlapping },
	} {
		h := harness()
		spoil(h.Spec)
		if _, err := providertest.NewCluster(t, h).TryApply(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
		if left := h.Holdings(t); len(left) > 0 {
			t.Errorf("Docker holds %v", left)
		}
	}

	// The same range, as the host's route alone.
	s := newSurvey(provider.Cluster{ID: "id", Spec: testSpec()}, nil, nil)
	s.cluster.Spec.Networks[1] = overlapping
	if err := s.checkNetwork("api"); err == nil || !strings.Contains(err.Error(), "the host's route to 10.213.12.0/24") {
		t.Errorf("error = %v, want the host's route", err)
	}
}
