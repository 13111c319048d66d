package desired

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
)

func TestAStateRemembersWhatARoleHasDropped(t *testing.T) {
	var state State
	for _, step := range []struct {
		role string
		want provider.Dropped
	}{
		{"metadata: {a: x, b: x}", provider.Dropped{}},
		{"metadata: {b: x}, securityGroups: [web]", provider.Dropped{MetadataKeys: []string{"a"}, SecurityGroups: []string{"default"}}},
		{"securityGroups: [web]", provider.Dropped{MetadataKeys: []string{"a", "b"}, SecurityGroups: []string{"default"}}},
		{"metadata: {a: y}", provider.Dropped{MetadataKeys: []string{"b"}, SecurityGroups: []string{"web"}}},
	} {
		spec, err := cluster.Parse("test", []byte(`{apiVersion: muster/v1, name: c, coordinator: {address: 127.0.0.1},
provider: {openstack: {createSecurityGroups: false}}, networks: [{name: n, cidr: 10.213.43.0/24}],
roles: [{name: app, count: 1, image: i, flavor: f, `+step.role+"}]}"))
		if err != nil {
			t.Fatal(err)
		}
		state = state.With(&cluster.Bundle{Spec: *spec})
		if diff := cmp.Diff(step.want, state.Dropped["app"], cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("with %s (-want +got):\n%s", step.role, diff)
		}
	}
}
