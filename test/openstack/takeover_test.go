//go:build real

package openstack

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/orchestration/v1/stacks"

	"github.com/muster/muster/test/harness"
)

// stackTemplate has one server on a port of Heat's, and one whose port Nova makes, and would delete with it.
const stackTemplate = `heat_template_version: 2016-10-14
resources:
  network:
    type: OS::Neutron::Net
    properties: {name: NAME-old}
  subnet:
    type: OS::Neutron::Subnet
    properties: {name: NAME-old, network: {get_resource: network}, cidr: 10.213.146.0/24}
  router:
    type: OS::Neutron::Router
    properties: {name: NAME-old, external_gateway_info: {network: public}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  group:
    type: OS::Neutron::SecurityGroup
    properties: {name: NAME-old, rules: [{remote_ip_prefix: 10.213.0.0/16}]}
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: network}
      fixed_ips: [{subnet: {get_resource: subnet}}]
      security_groups: [{get_resource: group}]
  floating:
    type: OS::Neutron::FloatingIP
    depends_on: interface
    properties: {floating_network: public, port_id: {get_resource: port}}
  volume:
    type: OS::Cinder::Volume
    properties: {name: NAME-old, size: 1}
  first:
    type: OS::Nova::Server
    properties:
      name: NAME-db-0
      networks: [{port: {get_resource: port}}]
      SERVER
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {volume_id: {get_resource: volume}, instance_uuid: {get_resource: first}}
  second:
    type: OS::Nova::Server
    properties:
      name: NAME-legacy
      networks: [{network: {get_resource: network}}]
      security_groups: [{get_resource: group}]
      SERVER
    depends_on: interface
`

const stackServer = `image: node
      flavor: m1.tiny
      availability_zone: containers
      user_data_format: RAW
      user_data: "#cloud-config\nusers: [{name: ops, sudo: 'ALL=(ALL) NOPASSWD:ALL', ssh_authorized_keys: [KEY]}]"`

// stack is one that real Heat has built.
type stack struct {
	*lab
	heat     *gophercloud.ServiceClient
	id, text string
}

func templateOf(text string) *stacks.Template {
	return &stacks.Template{TE: stacks.TE{Bin: []byte(text)}}
}

func (l *lab) buildStack(sshKey string) stack {
	s := stack{lab: l, text: harness.ReplaceEach(l.T, stackTemplate, "NAME", l.name, "SERVER", strings.Replace(stackServer, "KEY", sshKey, 1))}
	var err error
	s.heat, err = openstack.NewOrchestrationV1(l.cloud.nova.ProviderClient, gophercloud.EndpointOpts{})
	if err != nil {
		l.T.Fatalf("the lab has no Heat: %v", err)
	}
	made, err := stacks.Create(l.T.Context(), s.heat, stacks.CreateOpts{Name: l.name, TemplateOpts: templateOf(s.text)}).Extract()
	if err != nil {
		l.T.Fatal(err)
	}
	s.id = made.ID
	s.await("CREATE", nil)
	// Heat cannot put a floating IP on a port that Nova has made.
	var public struct{ Networks []resource }
	err = l.cloud.get(l.cloud.neutron, &public, "networks?name=public")
	if err == nil {
		options := floatingips.CreateOpts{FloatingNetworkID: public.Networks[0].ID, PortID: l.cloud.port(l.node("legacy")).ID}
		err = floatingips.Create(l.T.Context(), l.cloud.neutron, options).Err
	}
	if err != nil {
		l.T.Fatal(err)
	}
	return s
}

func (s stack) await(action string, err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
	s.Eventually("Heat has finished", func() error {
		now, err := stacks.Get(context.Background(), s.heat, s.name, s.id).Extract()
		switch {
		case err != nil || now.Status == action+"_COMPLETE":
			return err
		case now.Status == action+"_FAILED":
			s.T.Fatalf("the stack is %s: %s", now.Status, now.StatusReason)
		}
		return fmt.Errorf("the stack is %s", now.Status)
	})
}

// letGo does as docs/take-over-servers.md says.
func (s stack) letGo() {
	retained := strings.ReplaceAll(s.text, "    type: OS::", "    deletion_policy: Retain\n    type: OS::")
	const keep = `resource_registry: {resources: {"*": {restricted_actions: [replace]}}}`
	options := stacks.UpdateOpts{TemplateOpts: templateOf(retained), EnvironmentOpts: &stacks.Environment{TE: stacks.TE{Bin: []byte(keep)}}}
	s.await("UPDATE", stacks.UpdatePatch(s.T.Context(), s.heat, s.name, s.id, options).Err)
	s.await("DELETE", stacks.Delete(s.T.Context(), s.heat, s.name, s.id).Err)
}

// removeTheRest deletes what the stack had besides its servers, which nobody owns any more.
func (s stack) removeTheRest() {
	c, ids := s.cloud, s.cloud.resources()
	for _, call := range [][]string{{"PUT", "routers", ids["routers"][0], "remove_router_interface"}, {"DELETE", "routers", ids["routers"][0]},
		{"DELETE", "networks", ids["networks"][0]}, {"DELETE", "security-groups", ids["security-groups"][0]}} {
		options := &gophercloud.RequestOpts{OkCodes: []int{200, 204}}
		if call[0] == "PUT" {
			options.JSONBody = map[string]string{"subnet_id": ids["subnets"][0]}
		}
		response, err := c.neutron.Request(s.T.Context(), call[0], c.neutron.ServiceURL(call[1:]...), options)
		if err != nil {
			s.T.Fatal(err)
		}
		response.Body.Close()
	}
}

// adopt installs the agent over SSH, and has it join.
func (g guest) adopt(role string) {
	g.Eventually(g.name+" has booted", func() error { return g.try("cloud-init status --wait || true").Err() })
	for to, from := range map[string]string{"/usr/bin/muster-agent": harness.Agent,
		"/usr/lib/systemd/system/muster-agent.service": "../../systemd/muster-agent.service"} {
		data, err := os.ReadFile(from)
		if err != nil {
			g.T.Fatal(err)
		}
		g.Output("copying "+to, g.ssh("sudo install /dev/stdin "+to, string(data)))
	}
	g.Output("the join", g.ssh("sudo muster-agent join", g.Run("adopt", role, g.name, "--yes")))
	g.AwaitPhase(g.name, "ready")
}

func TestLongTakeoverFromHeat(t *testing.T) {
	t.Parallel()
	l, defaults := startContainers(t)
	public, err := os.ReadFile(l.Dir + "/key.pub")
	if err != nil {
		t.Fatal(err)
	}
	s := l.buildStack(strings.TrimSpace(string(public)))
	file := l.file(fmt.Sprintf(`
provider: {openstack: {cloud: lab, floatingIPPools: [public]}}
networks: [{name: old, cidr: 10.213.146.0/24, existing: %s-old}]
defaults:
  flavor: m1.tiny
  %s
roles: [{name: db, count: 0, volume: {size: 1}}, {name: web, count: 0}]`, l.name, strings.Join(defaults, "\n  ")))
	l.Apply(file)
	db, web := l.container("db-0"), l.container("legacy")
	db.adopt("db")
	web.adopt("web")
	const boot = "cut -d ' ' -f 22 /proc/1/stat"
	// parts are what a node keeps for good.
	parts := func(g guest) string {
		port := l.cloud.port(g.name)
		return fmt.Sprint(port.ID, port.FixedIPs, l.cloud.floatingIP(port.ID), l.cloud.server(g.name).Volumes)
	}
	look := func() (all []string) {
		for _, g := range []guest{db, web} {
			all = append(all, l.cloud.server(g.name).ID, g.run(boot), parts(g))
		}
		return all
	}
	before := look()
	l.Refuses([]string{"replace", db.name, "--yes"}, "muster take-over")

	t.Log("the plan comes first")
	harness.Contains(t, l.Refuses([]string{"take-over", "--role", "db,web"}, "nothing was changed").Stdout, "deletion_policy: Retain", before[0])
	connection := make(chan harness.Result, 1)
	go func() {
		connection <- web.try("touch /run/held; while [ -e /run/held ]; do echo open; sleep 0.2; done")
	}()
	l.Eventually("a connection is open", func() error { return web.try("test -e /run/held").Err() })
	l.Run("take-over", "--role", "db,web", "--yes")
	l.Equal("the servers after the takeover", look(), before)
	l.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes", "--allow-delete"}, "--undo-edits")
	l.Write("cluster.yaml", l.Run("config"))
	l.PlanIsEmpty()

	t.Log("Heat lets go")
	s.letGo()
	l.Equal("the servers once Heat has let go", look(), before)
	l.PlanIsEmpty()
	l.checkReady(2)

	web.run("rm /run/held")
	l.Output("a connection through all of that", <-connection)

	t.Log("both nodes are replaced")
	l.Run("replace", db.name, web.name, "--yes", "--timeout", "15m")
	l.Write("known_hosts", l.Run("known-hosts"))
	after := look()
	if after[0] == before[0] || after[3] == before[3] || after[2] != before[2] || after[5] != before[5] {
		t.Errorf("the servers were %q, and are %q", before, after)
	}
	l.PlanIsEmpty()
	l.Run("destroy", "--yes")
	s.removeTheRest()
	l.holdsNothing()
}
