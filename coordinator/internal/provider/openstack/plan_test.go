package openstack_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
)

func TestPlanRefuses(t *testing.T) {
	t.Parallel()
	const nodes, role, cloudKey = "cidr: 10.213.82.0/24, create: true", "count: 3", "cloud: mycloud"
	without := func(name string) fakecloud.Config { return fakecloud.Config{Without: []string{name}} }
	for name, test := range map[string]struct {
		config   fakecloud.Config
		prepare  func(*fakecloud.Cloud)
		from, to string
		want     string
	}{
		"unknown image":      {from: "blank", to: "blan", want: `cannot find image "blan"`},
		"two images":         {prepare: func(c *fakecloud.Cloud) { c.AddImage("blank") }, want: `images named "blank": give one of the ids 0000`},
		"queued image":       {prepare: func(c *fakecloud.Cloud) { c.Set(c.AddImage("new"), "status", "queued") }, from: "blank", to: "new", want: "which is queued"},
		"small disk":         {prepare: func(c *fakecloud.Cloud) { c.Set(c.AddImage("big"), "min_disk", 40) }, from: "blank", to: "big", want: "disk of 20 GB: it needs 40"},
		"unknown flavor":     {from: "m1.tiny", to: "m1", want: `cannot find flavor "m1"`},
		"no such RAM":        {from: "m1.tiny", to: "{ram: 2000, include: small}", want: `2000 MB or more whose name contains "small"`},
		"unknown key":        {from: role, to: role + ", keyName: ops", want: `cannot find key-pair "ops"`},
		"unknown group":      {from: role, to: role + ", securityGroups: [web]", want: `cannot find security-group "web"`},
		"unknown zone":       {from: role, to: role + ", availabilityZone: [nova, third]", want: `zone "third": choose from ["nova" "second"]`},
		"unknown net":        {from: nodes, to: "cidr: 10.213.82.0/24", want: `cannot find network "nodes" or "demo-net"`},
		"wrong range":        {from: nodes, to: "cidr: 10.213.82.0/24, existing: lab", want: "(found: 10.213.0.0/24)"},
		"not external":       {from: "public", to: "lab", want: `cannot find external network "lab"`},
		"pool with no route": {from: "public", to: "public, floatingIPPools: [public-small, public]", want: `from "public-small", as the router's gateway is not on it`},
		"two networks": {prepare: func(c *fakecloud.Cloud) { c.AddPool("public", "10.213.96.0/24") },
			want: `networks named "public": give one of the ids`},
		"server quota": {prepare: func(c *fakecloud.Cloud) { c.SetQuota("ram", 1024) }, want: "RAM (MB), which is short by 512: the plan needs 1536 more, and 0 of 1024 are in use"},
		"port quota":   {prepare: func(c *fakecloud.Cloud) { c.SetQuota("port", 0) }, want: "ports, which is short by 4"},
		"volume quota": {prepare: func(c *fakecloud.Cloud) { c.SetQuota("gigabytes", 2) }, want: "(GB), which is short by 1"},
		"group quota": {prepare: func(c *fakecloud.Cloud) { c.SetQuota("server_group_members", 2) },
			from: role, to: role + ", serverGroup: {policy: affinity}", want: "members of server group app, which is short by 1"},
		"balancer quota": {prepare: func(c *fakecloud.Cloud) { c.SetQuota("load_balancer", 0) },
			from: cloudKey, to: cloudKey + ", loadBalancer: {}", want: "load balancers, which is short by 1"},
		"no Octavia": {config: without("load-balancer"), from: cloudKey, to: cloudKey + ", loadBalancer: {}", want: "Octavia is not in the cloud's catalog"},
		"no Cinder":  {config: without("volumev3"), want: "remove volume"},
		"no trunks":  {config: without("trunk"), from: cloudKey, to: cloudKey + ", kuryr: {}", want: "trunk extension, which this cloud lacks: remove kuryr"},
		"old Nova":   {config: fakecloud.Config{NovaMinor: 60}, from: role, to: role + ", bootVolume: {size: 9, type: ssd}", want: "needs Nova's API 2.67, and this cloud has 2.60"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := strings.Replace(strings.Replace(oneNode, "count: 1", role, 1), test.from, test.to, 1)
			cloud, c := fakeCluster(t, test.config, file)
			if test.prepare != nil {
				test.prepare(cloud)
			}
			before := cloud.Holdings()
			_, err := c.TryApply()
			wantError(t, err, test.want)
			if strings.Contains(err.Error(), "\n") {
				t.Errorf("error = %q, want one message", err)
			}
			same(t, "the cloud", before, cloud.Holdings())
		})
	}
}

func TestSparseCloud(t *testing.T) {
	t.Parallel()
	config := fakecloud.Config{NovaMinor: 1, Without: []string{"load-balancer", "volumev3", "trunk", "router", "quota_details", "security-group"}}
	_, c := fakeCluster(t, config, header+`
provider: {openstack: {cloud: mycloud, createSecurityGroups: false}}
networks: [{name: lab, cidr: 10.213.0.0/24}]
roles: [{name: app, count: 1, image: blank, flavor: m1.tiny}]`)
	change(t, c, "create port "+node+"/lab", "create server "+node)
}

func TestUnusedServiceMayBeForbidden(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, oneNode)
	cloud.Intercept(func(call fakecloud.Call) (fault fakecloud.Fault) {
		if strings.Contains(call.Path, "lbaas") || strings.HasSuffix(call.Path, "limits") {
			fault.Status = 403
		}
		return fault
	})
	c.Apply(t)
	c.Settled(t)
}

func TestUnusedServiceGetsOneShortAttempt(t *testing.T) {
	t.Parallel()
	for _, hang := range []bool{false, true} {
		cloud := fakecloud.New(t)
		options, attempts := hasty(t, cloud), 0
		if hang {
			options.Probe = 100 * time.Millisecond
		}
		cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault {
			if !strings.HasPrefix(call.Path, "/volumev3") && !strings.HasPrefix(call.Path, "/load-balancer") {
				return fakecloud.Fault{}
			}
			attempts++
			return fakecloud.Fault{Status: 503, Hang: hang}
		})
		providertest.NewCluster(t, harness(t, options, strings.Replace(oneNode, "size: 1", "size: 0", 1))).Plan(t)
		if cloud.Intercept(nil); attempts > 2 {
			t.Errorf("with hang = %t, Cinder and Octavia got %d calls, want one each", hang, attempts)
		}
	}
}

func TestReplacementFitsAFullQuota(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, oneNode)
	cloud.SetQuota("instances", 1)
	c.Apply(t)
	cloud.AddImage("newer")
	c.Spec.Roles[0].Image = "newer"
	got := c.Plan(t).Changes
	if len(got) != 1 || got[0].Reason != "image cannot change in place" || !strings.HasPrefix(got[0].Fields[0].To, "newer (") {
		t.Errorf("plan = %+v, want the server replaced for its image", got)
	}
}

func TestQuotasOfAChange(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, strings.Replace(oneNode, "count: 1", "count: 1, serverGroup: {policy: affinity}", 1))
	cloud.SetQuota("gigabytes", 10)
	cloud.SetQuota("server_group_members", 1)
	c.Apply(t)
	role := &c.Spec.Roles[0]
	role.BootVolume.Size = 10
	_, err := c.TryPlan()
	wantError(t, err, "(GB), which is short by 1:")
	for _, role.BootVolume.Size = range []int{8, 9} {
		change(t, c, "replace server "+node+"!")
	}
	role.Count = 2
	_, err = c.TryPlan()
	wantError(t, err, "server group app, which is short by 1: the plan needs 1 more, and 1 of 1 are in use")
}

func TestWhatNeverReplacesAServer(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(oneNode)
	c.Apply(t)
	same(t, "the user-data", "#cloud-config\n# "+node+"\n", string(cloud.UserData(node)))

	c.Journal = providertest.NewJournal(func(string) (provider.Boot, error) { return provider.Boot{UserData: []byte("other")}, nil })
	c.Spec.Roles[0].Count, c.Spec.Roles[0].Metadata = 2, map[string]string{"team": "apps"}
	change(t, c, "update server "+node, "create server demo-app-1", "create port demo-app-1/nodes", "create floating-ip demo-app-1", "create volume demo-app-1")
	same(t, "the old server's user-data", "#cloud-config\n# "+node+"\n", string(cloud.UserData(node)))
	same(t, "the new server's user-data", "other", string(cloud.UserData("demo-app-1")))

	old := s.id("glance/images", "blank")
	c.Spec.Roles[0].Image = old
	c.Settled(t)

	// The cloud retires the image and the flavor, then publishes a new image under the old name.
	c.Spec.Roles[0].Image = "blank"
	cloud.Hide(old)
	cloud.Hide(s.id("nova/flavors/detail", "m1.tiny"))
	c.Settled(t)
	cloud.AddImage("blank")
	cloud.Set(s.server(node).text("id"), "status", "SHUTOFF")
	same(t, "the state", provider.Stopped, c.Settled(t).Server(node).State)
}

func TestDestroyNeedsNothingThatIsLookedUp(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(oneNode)
	before := cloud.Holdings()
	c.Apply(t)
	c.Spec = parse(t, header+`
provider: {openstack: {cloud: mycloud, externalNetwork: gone, loadBalancer: {name: gone}}}
networks: [{name: gone, cidr: 10.213.82.0/24}]
roles: [{name: app, count: 1, image: gone, flavor: gone, keyName: gone, securityGroups: [gone]}]`)
	c.Destroy(t)
	same(t, "the cloud", before, cloud.Holdings())
}

func TestPlacement(t *testing.T) {
	t.Parallel()
	_, s := fakeSite(t)
	file := strings.Replace(oneNode,
		"count: 1", `count: 3, skipIndexes: [1], availabilityZone: [nova, second], schedulerHints: {"capabilities:node": "app-%index%"}, bootVolume: {size: 9, type: ssd}`,
		1)
	c := s.cluster(file)
	c.Apply(t)
	c.Settled(t)
	for name, want := range map[string][2]string{node: {"nova", "app-0"}, "demo-app-2": {"nova", "app-2"}, "demo-app-3": {"second", "app-3"}} {
		s.expect(s.server(name), "OS-EXT-AZ:availability_zone", want[0], "scheduler_hints.capabilities:node", want[1])
	}
}

func TestAddressesComeBeforeServers(t *testing.T) {
	t.Parallel()
	_, c := fakeCluster(t, fakecloud.Config{}, oneNode)
	view := c.Plan(t)
	tasks, err := plan.Tasks(view.Changes)
	must(t, err)
	for _, task := range tasks {
		if _, err := view.Do(t.Context(), task, nil); err != nil || task.Kind == "port" {
			must(t, err)
			break
		}
	}
	want := provider.Server{Addresses: map[string]netip.Addr{"nodes": netip.MustParseAddr("10.213.82.2")}}
	same(t, "the machine", want, view.Server(node))
	same(t, "the machine in a fresh survey", want, c.Plan(t).Server(node))
}

func TestKuryrChanges(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(everyKind)
	c.Apply(t)
	const master = "demo-master-0"
	trunk := s.id("neutron/trunks", master)
	pod := s.call("POST", "neutron/ports", `{"port": {"network_id": %q}}`, s.id("neutron/networks", "lab")).text("id")
	s.call("PUT", "neutron/trunks/"+trunk+"/add_subports", `{"sub_ports": [{"port_id": %q, "segmentation_type": "vlan", "segmentation_id": 900}]}`, pod)
	c.Settled(t)

	c.Spec.Provider.OpenStack.Kuryr.Subports = 2
	change(t, c, "create subport "+master+"/2", "update trunk "+master)
	c.Spec.Provider.OpenStack.Kuryr.Subports = 0
	change(t, c, "delete subport "+master+"/1", "delete subport "+master+"/2", "update trunk "+master)
	s.expect(s.named("neutron/trunks", master), "sub_ports.port_id", pod)

	cloud.Set(s.id("octavia/lbaas/loadbalancers", "demo-api-lb"), "provisioning_status", "ERROR")
	address := s.get("neutron/floatingips").text("floating_ip_address")
	change(t, c, "replace load-balancer api!", "replace listener api", "replace pool api", "replace monitor api", "replace member "+master+"/api", "update load-balancer-ip api")
	same(t, "the floating IPs", address, s.get("neutron/floatingips").text("floating_ip_address"))
}

func TestConsole(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, oneNode)
	cloud.SetConsole(node, "no route to host\n")
	log, err := c.Provider.Console(t.Context(), c.Apply(t).Server(node).ServerID)
	must(t, err)
	same(t, "the log", "no route to host\n", log)
}

func TestServerWaitsForItsFloatingIP(t *testing.T) {
	t.Parallel()
	_, c := fakeCluster(t, fakecloud.Config{}, oneNode)
	tasks, err := plan.Tasks(c.Plan(t).Changes)
	if err != nil {
		t.Fatal(err)
	}
	server := tasks[slices.IndexFunc(tasks, func(task plan.Task) bool { return task.Kind == plan.Server })]
	if !slices.ContainsFunc(server.After, func(i int) bool { return tasks[i].Kind == "floating-ip" }) {
		t.Errorf("the server waits for tasks %v of %v", server.After, tasks)
	}
}

func TestSubportsAreMadeWithKuryrsOwner(t *testing.T) {
	t.Parallel()
	_, s := fakeSite(t)
	s.cluster(everyKind).Apply(t)
	s.expect(s.named("neutron/ports", "demo-master-0-subport-1"), "first_owner", "compute:kuryr")
}
