package openstack_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
)

const twoMasters = header + `
parallelism: 1
provider: {openstack: {cloud: mycloud, createSecurityGroups: false, loadBalancer: {}}}
networks: [{name: nodes, cidr: 10.213.44.0/24, create: true}]
defaults: {image: blank, flavor: m1.tiny}
roles: [{name: master, kind: master, count: 2}, {name: app, count: 0}]`

// lookUnasked plans as scale does, which offers no optional change.
func lookUnasked(t *testing.T, c *providertest.Cluster) (apply.View, apply.Job) {
	t.Helper()
	job := apply.Job{Provider: c.Provider, Journal: c.Journal, Cluster: provider.Cluster{ID: c.ID, Spec: c.Spec}}
	view, err := apply.Look(t.Context(), job.Provider, job.Cluster)
	must(t, err)
	for _, change := range view.Changes {
		job.Deletions = append(job.Deletions, change.ID)
	}
	return view, job
}

// failedBalancer has a load balancer in ERROR, which fail brings about, outlast a change of counts and then keep its address.
func failedBalancer(t *testing.T, s *site, fail func(id string)) {
	c := s.cluster(twoMasters)
	address := apiAddress(c.Apply(t))
	id := s.id("octavia/lbaas/loadbalancers", "demo-api-lb")
	fail(id)

	c.Spec.Roles[0].Count, c.Spec.Roles[1].Count = 1, 1
	view, job := lookUnasked(t, c)
	same(t, "the plan", []string{"create port " + node + "/nodes", "create server " + node,
		"delete server demo-master-1!", "delete port demo-master-1/nodes"}, lines(view))
	expectNote(t, view, "is in ERROR", "--allow-delete", address.String())
	must(t, apply.Converge(t.Context(), job))
	s.expect(s.named("octavia/lbaas/loadbalancers", "demo-api-lb"), "id", id)

	view = change(t, c, "replace load-balancer api!", "replace listener api", "replace pool api", "replace monitor api",
		"replace member demo-master-0/api", "delete member demo-master-1/api")
	same(t, "the address", address, apiAddress(view))
	same(t, "the members", []string{view.Server("demo-master-0").Addresses["nodes"].String() + ":8443"}, s.members("8443"))
	same(t, "records of the address", 0, len(s.where("neutron/ports", "name", address.String())))
}

func TestABalancerInErrorStaysUntilAskedFor(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	failedBalancer(t, s, func(id string) { cloud.Set(id, "provisioning_status", "ERROR") })
}

func TestABalancerKeepsItsAddressThroughAKill(t *testing.T) {
	t.Parallel()
	file := strings.Replace(twoMasters, "count: 2", "count: 1", 1)
	killAtEachChange(t, func(t *testing.T) (coordinator, func()) {
		c := newCoordinator(t, file)
		must(t, c.run(t.Context(), false))
		s := newSite(t, hasty(t, c.cloud), fakecloud.Project)
		old := s.named("octavia/lbaas/loadbalancers", "demo-api-lb")
		// The fake would give a new load balancer the lowest free address, which is not this one.
		const address = "10.213.44.200"
		c.cloud.Set(old.text("id"), "vip_address", address)
		c.cloud.Set(old.text("id"), "provisioning_status", "ERROR")
		return c, func() {
			s.expect(s.named("octavia/lbaas/loadbalancers", "demo-api-lb"), "vip_address", address, "provisioning_status", "ACTIVE")
			same(t, "records of the address", 0, len(s.where("neutron/ports", "name", address)))
		}
	})
}

func TestNoNewPortTakesTheAddressOfABalancerThatIsReplaced(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(strings.Replace(twoMasters, "parallelism: 1", "", 1))
	address := apiAddress(c.Apply(t))
	cloud.Set(s.id("octavia/lbaas/loadbalancers", "demo-api-lb"), "provisioning_status", "ERROR")
	c.Spec.Roles[1].Count = 3
	cloud.Calls()
	c.Apply(t)
	same(t, "the address", address, apiAddress(c.Settled(t)))
	ports := 0
	for _, call := range cloud.Calls() {
		if call.Method == http.MethodPost && strings.HasSuffix(call.Path, "/ports") {
			ports++
		} else if call.Method == http.MethodPost && strings.HasSuffix(call.Path, "/loadbalancers") {
			same(t, "the ports made before the load balancer, with its record", 1, ports)
		}
	}
}

func TestDriversThatCanDoLess(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		config              fakecloud.Config
		algorithm, idleTime string
		monitors            int
	}{
		"ovn by default": {fakecloud.Config{Driver: "ovn"}, "SOURCE_IP_PORT", "50000", 2},
		"an old ovn":     {fakecloud.Config{Driver: "ovn", DriverLacks: []string{"monitors"}}, "SOURCE_IP_PORT", "50000", 0},
		"no time-outs":   {fakecloud.Config{Driver: "other", DriverLacks: []string{"timeouts"}}, "ROUND_ROBIN", "50000", 2},
		"amphora":        {fakecloud.Config{}, "ROUND_ROBIN", anHour, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud, c := fakeCluster(t, test.config, balanced)
			s := newSite(t, hasty(t, cloud), fakecloud.Project)
			c.Apply(t)
			view := c.Settled(t)
			s.expect(s.named("octavia/lbaas/pools", "demo-api-lb-pool"), "lb_algorithm", test.algorithm)
			s.expect(s.named("octavia/lbaas/listeners", "demo-api-lb-listener"), "timeout_client_data", test.idleTime)
			same(t, "the members", 2, len(cloud.Objects("members")["members"]))
			same(t, "the monitors", test.monitors, len(s.get("octavia/lbaas/healthmonitors").items()))
			if test.monitors == 0 {
				expectNote(t, view, "no health monitors")
			}
		})
	}
}

func TestOctaviasRefusalNamesTheRole(t *testing.T) {
	t.Parallel()
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		cloud, c := fakeCluster(t, fakecloud.Config{}, twoMasters)
		cloud.Intercept(func(call fakecloud.Call) (fault fakecloud.Fault) {
			if call.Method == method && strings.Contains(call.Path, "lbaas") {
				fault.Status = http.StatusForbidden
			}
			return fault
		})
		_, err := c.TryApply()
		wantError(t, err, "403", "load-balancer_member")
	}
}

func TestABalancerWithoutMastersGetsAWarning(t *testing.T) {
	t.Parallel()
	_, c := fakeCluster(t, fakecloud.Config{}, twoMasters)
	same(t, "the warning with masters", []string{}, provider.BalancerWarnings(c.Spec))
	c.Spec.Roles[0].Count = 0
	expectNote(t, c.Plan(t), "load balancer has no members", "kind: master")
}

func aControllersRoutes(t *testing.T, s *site) {
	const file = header + `
provider: {openstack: {cloud: mycloud, createSecurityGroups: false, externalNetwork: public}}
networks: [{name: nodes, cidr: 10.213.45.0/25, create: true}]
roles: [{name: app, count: 0, image: blank, flavor: m1.tiny}]`
	const routes = `{"router": {"routes": [{"destination": "10.213.45.128/25", "nexthop": "10.213.45.10"}]}}`
	edge := s.lendRouter("edge", "public")
	before := s.holdings()
	c := s.cluster(file)
	c.Apply(t)
	s.call("PUT", "neutron/routers/"+s.id("neutron/routers", "demo-router"), routes)
	c.Settled(t)
	view, err := apply.Look(t.Context(), c.Provider, provider.Cluster{ID: c.ID, Spec: c.Spec, Destroy: true})
	must(t, err)
	expectNote(t, view, "routes that muster did not set: 10.213.45.128/25 via 10.213.45.10")
	c.Destroy(t)
	same(t, "the project", before, s.holdings())

	c.Spec = parse(t, strings.Replace(file, "externalNetwork: public", "router: edge", 1))
	c.Apply(t)
	s.call("PUT", "neutron/routers/"+edge, routes)
	job := apply.Job{Provider: c.Provider, Journal: c.Journal, Cluster: provider.Cluster{ID: c.ID, Spec: c.Spec, Destroy: true}}
	wantError(t, apply.Converge(t.Context(), job), "which muster did not make", "via 10.213.45.10")
	s.expect(s.get("neutron/routers/"+edge), "routes.nexthop", "10.213.45.10")
	s.call("PUT", "neutron/routers/"+edge, `{"router": {"routes": []}}`)
}

func TestTheFirstReleasesListenersWaitForAnApply(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(twoMasters)
	c.Apply(t)
	cloud.Set(s.id("octavia/lbaas/listeners", "demo-api-lb-listener"), "timeout_client_data", 50000)
	c.Rules.OpenByDefault = true
	c.Settled(t)
	c.Rules.OpenByDefault = false
	change(t, c, "update listener api")
}
