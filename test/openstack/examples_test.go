//go:build real

package openstack

import (
	"os"
	"strings"
	"testing"
)

// TestLongExamples takes each example but the tenant one, which has a test of its own, through the commands.
// The provider's own tests check every resource's fields.
func TestLongExamples(t *testing.T) {
	t.Parallel()
	for name, servers := range map[string]int{"provider": 2, "flannel": 3, "kuryr": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			example, err := os.ReadFile("../../examples/openstack-" + name + ".yaml")
			if err != nil {
				t.Fatal(err)
			}
			l := startLab(t, cloudsFile(t))
			// Nothing boots in the default zone, so the examples' own ranges exist in Neutron alone.
			l.Apply(strings.NewReplacer(
				"\nname: "+name+"\n", "\nname: "+l.name+"\n", "coordinator.example.test", l.coordinator, "mycloud", "lab",
				"centos-stream-9", "blank", "  keyName: ops\n", "", "10.20.0.0/24, existing: datacentre", "10.213.0.0/24, existing: lab",
			).Replace(string(example)), "--no-wait")
			if made := l.cloud.counts()["servers"]; made != servers {
				t.Errorf("the cloud has %d servers, want %d", made, servers)
			}
			l.PlanIsEmpty()
			l.destroyLeavesNothing()
		})
	}
}
