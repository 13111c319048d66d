package specfile_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/specfile"
)

func TestRecipesAreValidAlone(t *testing.T) {
	nodes := map[string]int{"etcd": 3, "kubernetes": 5, "slurm": 3}
	for _, recipe := range specfile.Recipes() {
		for _, provider := range []string{"openstack", "docker"} {
			for _, name := range []string{"prod-1", "null"} {
				data, err := specfile.Recipe(recipe, provider, name)
				if err != nil {
					t.Fatalf("%s on %s: %v", recipe, provider, err)
				}
				b, err := specfile.Load(write(t, map[string]string{"cluster.yaml": string(filledIn(data))}))
				if err != nil {
					t.Fatalf("%s on %s: %v", recipe, provider, err)
				}
				if b.Spec.Name != name || b.Spec.Provider.Name() != provider || len(b.Spec.Nodes()) != nodes[recipe] {
					t.Errorf("Recipe(%q, %q, %q) gives %+v", recipe, provider, name, b.Spec)
				}
			}
		}
	}
}

func TestRecipeRefuses(t *testing.T) {
	for _, tc := range []struct{ recipe, provider, name, want string }{
		{"kafka", "docker", "demo", `there is no recipe "kafka": choose one of etcd, kubernetes, slurm`},
		{"", "docker", "demo", "choose one of"},
		{"providers/docker", "docker", "demo", "choose one of"},
		{"etcd", "aws", "demo", "choose openstack or docker"},
		{"etcd", "process", "demo", "install no package and start no unit"},
		{"slurm", "openstack", "My Cluster", "cannot be part of a host name"},
	} {
		_, err := specfile.Recipe(tc.recipe, tc.provider, tc.name)
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("Recipe(%q, %q, %q) = %v, want %q", tc.recipe, tc.provider, tc.name, err, tc.want)
		}
	}
}
