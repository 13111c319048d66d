//go:build real

package openstack

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// cloud looks at one cluster's resources with calls of its own, and shares no code with the provider.
type cloud struct {
	t                                        *testing.T
	cluster                                  string
	auth                                     gophercloud.AuthOptions
	keystone, nova, neutron, cinder, octavia *gophercloud.ServiceClient
}

func signIn(t *testing.T, cluster string) *cloud {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("cannot use the lab's cloud: %v", err)
		}
	}
	auth, endpoint, _, err := clouds.Parse(clouds.WithCloudName("lab"), clouds.WithLocations(cloudsFile(t)))
	check(err)
	auth.AllowReauth = true
	provider, err := openstack.NewClient(auth.IdentityEndpoint)
	check(err)
	provider.HTTPClient = http.Client{Timeout: 3 * time.Minute}
	check(openstack.Authenticate(t.Context(), provider, auth))
	c := &cloud{t: t, cluster: cluster, auth: auth}
	c.keystone, err = openstack.NewIdentityV3(provider, endpoint)
	check(err)
	c.nova, err = openstack.NewComputeV2(provider, endpoint)
	check(err)
	c.neutron, err = openstack.NewNetworkV2(provider, endpoint)
	check(err)
	c.cinder, err = openstack.NewBlockStorageV3(provider, endpoint)
	check(err)
	c.octavia, err = openstack.NewLoadBalancerV2(provider, endpoint)
	check(err)
	return c
}

// newCredential returns an application credential of the member's, which lasts as long as the test.
func (c *cloud) newCredential() (id, secret string) {
	c.t.Helper()
	user, err := c.keystone.GetAuthResult().(tokens.CreateResult).ExtractUser()
	if err != nil {
		c.t.Fatal(err)
	}
	made, err := applicationcredentials.Create(c.t.Context(), c.keystone, user.ID, applicationcredentials.CreateOpts{Name: c.cluster}).Extract()
	if err != nil {
		c.t.Fatalf("cannot make an application credential: %v", err)
	}
	c.t.Cleanup(func() {
		if err := applicationcredentials.Delete(context.Background(), c.keystone, user.ID, made.ID).Err; err != nil {
			c.t.Errorf("cannot delete the application credential: %v", err)
		}
	})
	return made.ID, made.Secret
}

// resource has the fields that the tests read, of every kind.
type resource struct {
	ID, Name, Description, Status string

	Flavor, Image struct{ ID string }
	Volumes       []struct{ ID string } `json:"os-extended-volumes:volumes_attached"`
	Addresses     map[string][]struct {
		Addr string
		Type string `json:"OS-EXT-IPS:type"`
	}

	FixedIPs []struct {
		Address string `json:"ip_address"`
	} `json:"fixed_ips"`
	DeviceID   string `json:"device_id"`
	PortID     string `json:"port_id"`
	FloatingIP string `json:"floating_ip_address"`
	FixedIP    string `json:"fixed_ip_address"`
}

func (c *cloud) get(service *gophercloud.ServiceClient, reply any, path ...string) error {
	response, err := service.Get(c.t.Context(), service.ServiceURL(path...), reply, nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// list returns those of a collection whose name or description has the cluster's name.
func (c *cloud) list(service *gophercloud.ServiceClient, collection string) (ours []resource) {
	c.t.Helper()
	var page map[string][]resource
	if err := c.get(service, &page, collection); err != nil {
		c.t.Fatalf("cannot list %s: %v", collection, err)
	}
	key := strings.ReplaceAll(collection, "-", "_")
	all, found := page[key]
	if !found || len(page[key+"_links"]) > 0 {
		c.t.Fatalf("the list of %s is not one whole page", collection)
	}
	for _, r := range all {
		if strings.Contains(r.Name+" "+r.Description, c.cluster) {
			ours = append(ours, r)
		}
	}
	return ours
}

// resources returns the ids of the cluster's resources, by collection. An empty collection is left out.
func (c *cloud) resources() map[string][]string {
	c.t.Helper()
	ids := map[string][]string{}
	for service, collections := range map[*gophercloud.ServiceClient][]string{
		c.nova:    {"servers"},
		c.cinder:  {"volumes"},
		c.neutron: {"networks", "subnets", "routers", "ports", "floatingips", "security-groups"},
	} {
		for _, collection := range collections {
			for _, r := range c.list(service, collection) {
				ids[collection] = append(ids[collection], r.ID)
			}
		}
	}
	return ids
}

func (c *cloud) counts() map[string]int {
	c.t.Helper()
	counts := map[string]int{}
	for collection, ids := range c.resources() {
		counts[collection] = len(ids)
	}
	return counts
}

// objects returns the names in a container of Swift.
func (c *cloud) objects(container string) (names []string) {
	c.t.Helper()
	swift, err := openstack.NewObjectStorageV1(c.nova.ProviderClient, gophercloud.EndpointOpts{})
	var listed []struct{ Name string }
	if err == nil {
		_, err = swift.Get(c.t.Context(), swift.ServiceURL(container)+"?format=json", &listed, nil) //nolint:bodyclose // gophercloud does
	}
	if err != nil && !gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		c.t.Fatal(err)
	}
	for _, object := range listed {
		names = append(names, object.Name)
	}
	return names
}

// server returns the only server of that name.
func (c *cloud) server(name string) resource {
	c.t.Helper()
	var ids []string
	for _, r := range c.list(c.nova, "servers") {
		if r.Name == name {
			ids = append(ids, r.ID)
		}
	}
	if len(ids) != 1 {
		c.t.Fatalf("the servers named %s are %v, want one", name, ids)
	}
	var reply struct{ Server resource }
	if err := c.get(c.nova, &reply, "servers", ids[0]); err != nil {
		c.t.Fatalf("cannot read server %s: %v", name, err)
	}
	return reply.Server
}

// port returns a server's only port.
func (c *cloud) port(server string) resource {
	c.t.Helper()
	id := c.server(server).ID
	var ports struct{ Ports []resource }
	err := c.get(c.neutron, &ports, "ports?device_id="+id)
	if err != nil || len(ports.Ports) != 1 {
		c.t.Fatalf("the ports of %s are %+v, %v; want one", server, ports.Ports, err)
	}
	return ports.Ports[0]
}

// floatingIP returns a port's.
func (c *cloud) floatingIP(port string) string {
	c.t.Helper()
	var reply struct{ FloatingIPs []resource }
	err := c.get(c.neutron, &reply, "floatingips?port_id="+port)
	if err != nil || len(reply.FloatingIPs) != 1 {
		c.t.Fatalf("the floating IPs of port %s are %+v, %v; want one", port, reply.FloatingIPs, err)
	}
	return reply.FloatingIPs[0].FloatingIP
}

// balancer returns the fixed and floating addresses of the load balancer of that name.
func (c *cloud) balancer(name string) (fixed, floating string) {
	c.t.Helper()
	var reply struct {
		LoadBalancers []struct {
			Address string `json:"vip_address"`
			Port    string `json:"vip_port_id"`
		}
	}
	err := c.get(c.octavia, &reply, "lbaas", "loadbalancers?name="+name)
	if err != nil || len(reply.LoadBalancers) != 1 {
		c.t.Fatalf("the load balancers named %s are %+v, %v; want one", name, reply.LoadBalancers, err)
	}
	return reply.LoadBalancers[0].Address, c.floatingIP(reply.LoadBalancers[0].Port)
}

// nameOf returns the name of one of Nova's flavors or images.
func (c *cloud) nameOf(kind, id string) string {
	c.t.Helper()
	var reply map[string]resource
	if err := c.get(c.nova, &reply, kind+"s", id); err != nil {
		c.t.Fatalf("cannot read %s %s: %v", kind, id, err)
	}
	return reply[kind].Name
}

func (c *cloud) deleteServer(id string) {
	c.t.Helper()
	if err := servers.Delete(c.t.Context(), c.nova, id).Err; err != nil {
		c.t.Fatalf("cannot delete server %s: %v", id, err)
	}
}

// serverIsGone returns nil once Nova answers 404.
func (c *cloud) serverIsGone(id string) error {
	var reply struct{ Server resource }
	err := c.get(c.nova, &reply, "servers", id)
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return nil
	} else if err == nil {
		err = fmt.Errorf("server %s is %s", id, reply.Server.Status)
	}
	return err
}
