package desired

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

func withVolumes(t *testing.T, provider, keys string) *Template {
	t.Helper()
	spec, err := cluster.Parse("test", fmt.Appendf(nil, `{apiVersion: muster/v1, name: c, coordinator: {address: 127.0.0.1}, provider: {%s: {}},
  networks: [{name: n, cidr: 127.1.0.0/24}], roles: [{name: w, count: 1, image: i, flavor: f, %s}]}`, provider, keys))
	if err != nil {
		t.Fatal(err)
	}
	return lastTemplate(t, State{}.With(&cluster.Bundle{Spec: *spec}))
}

func TestOnlyTheKeyVolumesNeedsANewerAgent(t *testing.T) {
	const listed = "volumes: [{name: log, size: 1, path: /log}]"
	for _, c := range []struct {
		provider, keys string
		want           []string
	}{{"openstack", listed, []string{"volumes"}}, {"openstack", "volume: {size: 1}, storage: /log", nil}, {"process", listed, nil}} {
		if got := withVolumes(t, c.provider, c.keys).Beyond(0); !slices.Equal(got, c.want) {
			t.Errorf("%s with %s needs %q, want %q", c.provider, c.keys, got, c.want)
		}
	}
}

func TestTemplatesKnowEachVolume(t *testing.T) {
	template := withVolumes(t, "openstack", `volume: {size: 4}, storage: /data, volumes: [{name: log, size: 1, path: /log}],
  files: [{path: /f, template: "{{ .Node.Volumes.data }} {{ .Node.Volumes.log }}"}]`)
	p := Particulars{Name: "c-w-0", Addresses: map[string]netip.Addr{"n": netip.MustParseAddr("127.1.0.2")}, Volumes: wire.CloudVolumes{"data": {ID: "a"}}}
	before := template.ID(p)
	if got := template.For(p).Workload.Awaited; got != "its volume log" {
		t.Errorf("the workload waits for %q", got)
	}
	p.Volumes["log"] = wire.CloudVolume{ID: "b"}
	if got := string(template.For(p).Workload.Files[0].Contents); got != "{a /data 4} {b /log 1}" || template.ID(p) == before {
		t.Errorf("the file holds %q, and the assignment's id went from %d to %d", got, before, template.ID(p))
	}
}
