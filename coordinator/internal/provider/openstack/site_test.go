package openstack_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/gophercloud/gophercloud/v2"
	gopher "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"golang.org/x/crypto/ssh"

	"github.com/muster/muster/coordinator/internal/apply"
	openshiftcloud "github.com/muster/muster/coordinator/internal/profile/openshift/cloud"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
	"github.com/muster/muster/internal/cluster"
)

// site is an empty project, in the fake cloud or a real one. Its calls do not go through the provider.
// Both clouds have the networks lab and public, the images blank and other, the m1 flavors, and the entry mycloud.
type site struct {
	t       *testing.T
	options openstack.Options
	project string
	clients map[string]*gophercloud.ServiceClient
}

func signIn(t *testing.T, file, cloud string) (*gophercloud.ProviderClient, gophercloud.EndpointOpts) {
	t.Helper()
	auth, endpoint, _, err := clouds.Parse(clouds.WithCloudName(cloud), clouds.WithLocations(file))
	must(t, err)
	auth.AllowReauth = true
	client, err := gopher.AuthenticatedClient(t.Context(), auth)
	must(t, err)
	return client, endpoint
}

func newSite(t *testing.T, options openstack.Options, project string) *site {
	t.Helper()
	client, endpoint := signIn(t, options.CloudsFile, "mycloud")
	s := &site{t: t, options: options, project: project, clients: map[string]*gophercloud.ServiceClient{}}
	for name, open := range map[string]func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error){
		"nova": gopher.NewComputeV2, "neutron": gopher.NewNetworkV2, "cinder": gopher.NewBlockStorageV3,
		"octavia": gopher.NewLoadBalancerV2, "glance": gopher.NewImageV2,
	} {
		service, err := open(client, endpoint)
		must(t, err)
		s.clients[name] = service
	}
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t testing.TB, what string, want, got any) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{}),
		cmpopts.SortSlices(func(a, b string) bool { return a < b })); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error = %q, want it to hold %q", err, part)
		}
	}
}

// doc is a JSON answer.
type doc struct{ value any }

// at follows a dotted path. In a list, it follows it in each element.
func (d doc) at(path string) doc {
	for key := range strings.SplitSeq(path, ".") {
		switch value := d.value.(type) {
		case map[string]any:
			d = doc{value[key]}
		case []any:
			var each []any
			for _, element := range value {
				each = append(each, doc{element}.at(key).value)
			}
			d = doc{each}
		default:
			return doc{}
		}
	}
	return d
}

// text gives the value at a path, with a list's elements joined by commas.
func (d doc) text(path string) string {
	var parts []string
	for _, element := range d.at(path).items() {
		parts = append(parts, fmt.Sprint(element.value))
	}
	return strings.Join(parts, ",")
}

func (d doc) items() (items []doc) {
	list, isList := d.value.([]any)
	if !isList && d.value != nil {
		return []doc{d}
	}
	for _, element := range list {
		items = append(items, doc{element})
	}
	return items
}

// try calls SERVICE/PATH, and returns what is inside the answer's wrapper.
func (s *site) try(method, address, body string) (doc, error) {
	service, path, _ := strings.Cut(address, "/")
	client := s.clients[service]
	options := &gophercloud.RequestOpts{OkCodes: []int{200, 201, 202, 204}, KeepResponseBody: true}
	if body != "" {
		options.JSONBody = json.RawMessage(body)
	}
	response, err := client.Request(context.Background(), method, client.ServiceURL(path), options)
	if err != nil {
		return doc{}, err
	}
	defer response.Body.Close()
	var answer map[string]any
	if json.NewDecoder(response.Body).Decode(&answer) == nil {
		for key, value := range answer {
			if _, text := value.(string); !text && !strings.HasSuffix(key, "links") {
				return doc{value}, nil
			}
		}
	}
	return doc{}, nil
}

func (s *site) call(method, address, body string, args ...any) doc {
	s.t.Helper()
	answer, err := s.try(method, address, fmt.Sprintf(body, args...))
	must(s.t, err)
	return answer
}

func (s *site) get(address string) doc {
	s.t.Helper()
	return s.call("GET", address, "")
}

// where returns the resources of a list that have a value at a path.
func (s *site) where(list, path, value string) []doc {
	s.t.Helper()
	return slices.DeleteFunc(s.get(list).items(), func(d doc) bool { return d.text(path) != value })
}

func (s *site) one(list, path, value string) doc {
	s.t.Helper()
	found := s.where(list, path, value)
	if len(found) != 1 {
		s.t.Fatalf("%s has %d with %s = %q, want one", list, len(found), path, value)
	}
	return found[0]
}

func (s *site) named(list, name string) doc {
	s.t.Helper()
	return s.one(list, "name", name)
}

// expect checks values by path.
func (s *site) expect(d doc, pairs ...string) {
	s.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := d.text(pair[0]); got != pair[1] {
			s.t.Errorf("%s of %s is %q, want %q", pair[0], d.text("name"), got, pair[1])
		}
	}
}

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(max(s.options.Poll, time.Millisecond)) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// remove deletes a resource, and returns once it is gone.
func (s *site) remove(address string) {
	s.t.Helper()
	s.call("DELETE", address, "")
	address, _, _ = strings.Cut(address, "?")
	s.await("the end of "+address, func() bool {
		_, err := s.try("GET", address, "")
		return gophercloud.ResponseCodeIs(err, 404)
	})
}

// holdings lists all that the project can see, but for the security group that Neutron makes by itself.
func (s *site) holdings() (all []string) {
	s.t.Helper()
	for _, list := range []string{
		"nova/servers", "nova/os-keypairs", "nova/os-server-groups", "cinder/volumes",
		"neutron/networks", "neutron/subnets", "neutron/routers", "neutron/ports", "neutron/trunks", "neutron/floatingips", "neutron/security-groups",
		"octavia/lbaas/loadbalancers", "octavia/lbaas/listeners", "octavia/lbaas/pools", "octavia/lbaas/healthmonitors",
	} {
		for _, d := range s.get(list).items() {
			if d.text("name") != "default" {
				all = append(all, list+" "+d.text("name")+d.text("keypair.name")+" "+d.text("id"))
			}
		}
	}
	return all
}

func publicKey(seed byte) string {
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(slices.Repeat([]byte{seed}, ed25519.SeedSize)).Public())
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// lend makes something for the length of the test, as another user of the project would.
func (s *site) lend(list, body string, args ...any) string {
	s.t.Helper()
	made := s.call("POST", list, body, args...)
	id := made.text("id")
	if list == "nova/os-keypairs" {
		id = made.text("name")
	}
	s.t.Cleanup(func() {
		if strings.HasSuffix(list, "loadbalancers") {
			id += "?cascade=true"
		}
		s.remove(list + "/" + id)
	})
	return id
}

func (s *site) lendNetwork(name, cidr string) (network, subnet string) {
	network = s.lend("neutron/networks", `{"network": {"name": %q}}`, name)
	return network, s.lend("neutron/subnets", `{"subnet": {"name": %q, "network_id": %q, "cidr": %q, "ip_version": 4}}`, name, network, cidr)
}

const header = "apiVersion: muster/v1\nname: demo\ncoordinator: {address: 127.0.0.1}\n"

func parse(t testing.TB, file string) *cluster.Spec {
	t.Helper()
	spec, err := cluster.Parse("cluster.yaml", []byte(file))
	must(t, err)
	return spec
}

func boot(_, node string) (provider.Boot, error) {
	return provider.Boot{UserData: []byte("#cloud-config\n# " + node + "\n")}, nil
}

func harness(t testing.TB, options openstack.Options, file string) providertest.Harness {
	t.Helper()
	spec := parse(t, file)
	return providertest.Harness{Spec: spec, Boot: boot, New: func() provider.Provider {
		return openstack.NewWith(*spec.Provider.OpenStack, openshiftcloud.Design, options)
	}}
}

func (s *site) cluster(file string) *providertest.Cluster {
	s.t.Helper()
	return providertest.NewCluster(s.t, harness(s.t, s.options, file))
}

// lines gives a plan as "ACTION KIND NAME", with a mark on what is destructive.
func lines(view apply.View) (all []string) {
	for _, change := range view.Changes {
		line := change.Verb() + " " + change.String()
		if change.Destructive {
			line += "!"
		}
		all = append(all, line)
	}
	return all
}

// change applies the cluster's spec, and checks the plan that it took and that nothing is left to do.
func change(t testing.TB, c *providertest.Cluster, want ...string) apply.View {
	t.Helper()
	same(t, "the plan", want, lines(c.Apply(t)))
	return c.Settled(t)
}

func apiAddress(view apply.View) netip.Addr {
	return view.Shared()[cluster.BalancerKey(cluster.APIBalancer)].Address
}
