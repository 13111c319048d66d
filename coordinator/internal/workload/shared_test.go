package workload

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cluster"
)

func onOpenStack(t *testing.T, template string) *cluster.Bundle {
	t.Helper()
	spec, err := cluster.Parse("c.yaml", fmt.Appendf(nil, `
apiVersion: muster/v1
name: c
coordinator: {address: 127.0.0.1}
provider: {openstack: {externalNetwork: public, loadBalancer: {floatingIP: false}}}
networks: [{name: main, cidr: 10.1.0.0/24, create: true}]
loadBalancers: {my-site: {role: web, ports: [80], floatingIP: true}}
virtualIPs: {front: {roles: [web], address: 10.1.0.7}}
roles: [{name: web, count: 1, image: i, flavor: f, files: [{path: /f, template: %q}]}]`, template))
	if err != nil {
		t.Fatal(err)
	}
	return &cluster.Bundle{Spec: *spec}
}

func sharedIP(addresses ...string) (ip cluster.SharedIP) {
	ip.Address = netip.MustParseAddr(addresses[0])
	if len(addresses) > 1 {
		ip.FloatingIP = netip.MustParseAddr(addresses[1])
	}
	return ip
}

func TestATemplateWaitsForTheSharedAddressesThatItReads(t *testing.T) {
	const site = `{{ (index .LoadBalancers "my-site").FloatingIP }}`
	all := cluster.SharedIPs{
		"load balancer api":     sharedIP("10.1.0.5"),
		"load balancer my-site": sharedIP("10.1.0.6", "10.2.0.6"),
		"virtual IP front":      sharedIP("10.1.0.7"),
	}
	for _, c := range []struct {
		template string
		known    cluster.SharedIPs
		want     string
	}{
		{site, all, "10.2.0.6"},
		{site + " {{ .Node.Name }}", all, "10.2.0.6 c-web-0"},
		{"{{ with .VirtualIPs.front }}{{ .Address }}/{{ .Prefix }}[{{ .FloatingIP }}]{{ end }}", all, "10.1.0.7/24[]"},
		{"{{ range $name, $b := .LoadBalancers }}{{ $name }}={{ $b.Address }} {{ end }}", all, "api=10.1.0.5 my-site=10.1.0.6 "},
		{"{{ .LoadBalancers.api.Address }}", cluster.SharedIPs{"load balancer api": sharedIP("10.1.0.5")}, "10.1.0.5"},
		{"{{ range .Shared }}{{ .Address }} {{ .Virtual }}, {{ end }}", all, "10.1.0.5 false, 10.1.0.7 true, 10.1.0.6 false, "},
		{"{{ .Shared.front.Address }} {{ .Cluster.Provider }} {{ .Node.Name }}", all, "10.1.0.7 openstack c-web-0"},
		{"{{ .Shared.api.Address }}", nil, "waits for the address of load balancer api"},
		{site, cluster.SharedIPs{"load balancer my-site": sharedIP("10.1.0.6")}, "waits for the address of load balancer my-site"},
		{"{{ .VirtualIPs.front.Address }}", cluster.SharedIPs{"virtual IP front": sharedIP("10.1.0.99")}, "waits for the address of virtual IP front"},
	} {
		b := onOpenStack(t, c.template)
		if problems := Check(b); len(problems) > 0 {
			t.Errorf("%s is refused: %v", c.template, problems)
		}
		own := Own{Member: Member{Name: "c-web-0", Addresses: addresses(2)}}
		w := NewRenderer(Compile(b, &b.Spec.Roles[0], Values{SharedIPs: c.known})).For(own)
		got := w.Mistake + string(w.Files[0].Contents)
		if w.Awaited != "" {
			got = "waits for " + w.Awaited
		}
		if got != c.want {
			t.Errorf("%s gives %q, want %q", c.template, got, c.want)
		}
	}
}

func TestASharedAddressOutlastsItsReplacement(t *testing.T) {
	before := cluster.SharedIPs{"load balancer my-site": sharedIP("10.1.0.6", "10.2.0.6"), "load balancer gone": sharedIP("10.1.0.9")}
	got := SharedFrom(&onOpenStack(t, "x").Spec, cluster.SharedIPs{"load balancer api": sharedIP("10.1.0.5")}, before)
	if want := "map[load balancer api:{10.1.0.5 invalid IP} load balancer my-site:{10.1.0.6 10.2.0.6}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestAMisspeltSharedAddressIsRefused(t *testing.T) {
	for template, want := range map[string]string{
		"{{ .VirtualIPs.frnt.Address }}":    `there is no virtual IP "frnt"; did you mean front?`,
		"{{ .LoadBalancers.shop.Address }}": "add it under loadBalancers",
		"{{ .Shared.frnt.Address }}":        `there is no shared address "frnt"; did you mean front?`,
		"{{ .VirtualIPs.front.IP }}":        `"IP"`,
	} {
		if got := fmt.Sprint(Check(onOpenStack(t, template))); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %q", template, got, want)
		}
	}
	both := onOpenStack(t, "{{ .Shared.front.Address }}")
	both.Spec.LoadBalancers["front"] = both.Spec.LoadBalancers["my-site"]
	if got := fmt.Sprint(Check(both)); !strings.Contains(got, `both a load balancer and a virtual IP are named "front"`) {
		t.Errorf("a name that both sorts have gives %s", got)
	}
	if _, err := load(t, file("{{ .LoadBalancers.site.Address }}")); !strings.Contains(fmt.Sprint(err), "only the openstack provider makes them") {
		t.Errorf("with another provider, got %v", err)
	}
}
