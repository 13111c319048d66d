package desired

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/test/markers"
)

func stateOf(spec *cluster.Spec) State { return State{Bundle: &cluster.Bundle{Spec: *spec}} }

func linesOf(changes []plan.Change) (lines []string) {
	for _, change := range changes {
		for _, field := range change.Fields {
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", field.Name, field.From, field.To))
		}
	}
	return lines
}

func TestAPlanShowsEachKeyAndItem(t *testing.T) {
	long := strings.Repeat("x", 100)
	for _, test := range []struct{ from, to, want string }{
		{"packages: [a, b, c]", "packages: [a, c, " + long + "]", "packages[1]: b -> ; packages[2]:  -> " + long},
		{"packages: [a, b]", "packages: [a, c]", "packages[1]: b -> c"},
		{"packages: [a, b]", "packages: [b, a]", "packages (order): a, b -> b, a"},
		{"ports: [80]", "ports: [80, 53/udp]", "ports[1]:  -> 53/udp"},
		{"ports: [80]", "ports: [{port: 80, from: [w, 127.1.0.9]}, {protocol: 47}]", "ports[0]: 80/tcp -> 80/tcp from w, 127.1.0.9; ports[1]:  -> gre"},
		{"fixedIPs: {n: [127.1.0.5]}", "fixedIPs: {n: [127.1.0.6]}", "fixedIPs.n[0]: 127.1.0.5 -> 127.1.0.6"},
		{"kernel: {}", "kernel: {overlay: false}", "kernel.overlay:  -> false"},
		{"kernel: {selinuxBooleans: {a: true}}", "kernel: {selinuxBooleans: {a: false}}", "kernel.selinuxBooleans.a: true -> false"},
		{"metadata: {}", "metadata: {team: ''}", "metadata.team:  -> (not shown)"},
		{"inventory: {vars: {same: 1, pw: a}}", "inventory: {vars: {same: 1, pw: b}}", "inventory.vars.pw: (not shown) -> (not shown)"},
		{"repos: [{name: a, url: 'http://a.test/1'}, {name: b, url: 'http://b.test/1'}]", "repos: [{name: b, url: 'http://b.test/2'}]",
			"repos[a].name: a -> ; repos[a].url: http://a.test/(not shown) -> ; " +
				"repos[b].url: http://b.test/(not shown) -> http://b.test/(not shown)"},
	} {
		from := after(t, State{}, "{name: w, count: 1, "+test.from+"}")
		got := linesOf(Differences(from, after(t, from, "{name: w, count: 1, "+test.to+"}")))
		if strings.Join(got, "; ") != test.want {
			t.Errorf("%s to %s:\ngot  %q\nwant %s", test.from, test.to, got, test.want)
		}
	}
}

func TestAnEmptyKeyThatTurnsSomethingOnIsAChange(t *testing.T) {
	with := func(balancer *cluster.LoadBalancer) State {
		return stateOf(&cluster.Spec{Provider: cluster.Provider{OpenStack: &cluster.OpenStack{LoadBalancer: balancer}}})
	}
	got := linesOf(Differences(with(nil), with(&cluster.LoadBalancer{})))
	if diff := cmp.Diff([]string{"provider.openstack.loadBalancer:  -> {}"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryKeyThatIsNotPublicIsNamedAndNeverShown(t *testing.T) {
	set := markers.Set{Origin: "https://a.test"}
	first, second, third := stateOf(set.Whole()), stateOf(set.Whole()), stateOf(set.Whole())
	third.Spec().Roles[0].ConfigCommand.Command += strings.Repeat("longer", 50)
	search := func(changes []plan.Change) []string {
		data, err := json.Marshal(changes)
		if err != nil {
			t.Fatal(err)
		}
		return set.In(string(data))
	}
	bare := stateOf(&cluster.Spec{})
	for name, changes := range map[string][]plan.Change{
		"creation": Differences(State{}, first), "a new role": Differences(bare, first),
		"change": Differences(first, second), "removal": Differences(first, bare),
	} {
		if shown := search(changes); len(shown) > 0 || len(changes) == 0 {
			t.Errorf("%s shows %v in %v", name, shown, changes)
		}
	}
	changes := Differences(first, second)
	if got := linesOf(changes); len(got) != len(set.Keys()) || !slices.Contains(set.Keys(), "provider.docker.labels") {
		t.Errorf("these keys change: %v\nand the plan names: %q", set.Keys(), got)
	}
	if diff := cmp.Diff(linesOf(changes), linesOf(Differences(first, third))); diff != "" {
		t.Errorf("the plan tells one secret from another: %s", diff)
	}

	second.Spec().Environment = set.New("a public key")
	if shown := search(Differences(first, second)); !slices.Equal(shown, []string{"a public key"}) {
		t.Errorf("with a marker in a public key, the search finds %v", shown)
	}
}
