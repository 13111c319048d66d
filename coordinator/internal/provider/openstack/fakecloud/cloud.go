// Package fakecloud is a stateful OpenStack for tests, served over HTTP on loopback, into which faults can be injected.
//
// It keeps the rules that muster depends on: what is in use cannot be deleted, and servers, volumes and load balancers
// are busy for a while after a change. Its time is counted in requests, not seconds.
//
// A new cloud is like the test lab. It has the networks lab (10.213.0.0/24), public and public-small (external),
// the images blank and other, the flavors m1.tiny, m1.small, m1.medium and m1.large, and the zones nova and second.
package fakecloud

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// The credentials that the cloud accepts. The entry is the name that WriteClouds gives them.
const (
	Entry            = "mycloud"
	Project          = "0123456789abcdef0123456789abcdef"
	User             = "member"
	Password         = "fake-password"
	CredentialID     = "fake-credential"
	CredentialSecret = "fake-secret"
	Region           = "RegionOne"
)

// Config varies a cloud. The zero value has everything.
type Config struct {
	// Without has the catalog types and Neutron extensions to leave out, such as load-balancer or trunk.
	Without []string
	// PageSize, if set, splits each list into pages.
	PageSize int
	// NovaMinor is the N of the newest microversion, 2.N.
	NovaMinor int
	// SoftDelete keeps a deleted server, unlisted, until its deletion is forced.
	SoftDelete bool
	// VolumeStep, if set, rounds the size of a new volume up to a multiple, as some back ends do.
	VolumeStep int
	// NoListenerFilter is an Octavia from before API 2.12, which does not know allowed_cidrs.
	NoListenerFilter bool
	// Hosts, if set, is how many hosts the servers share. Otherwise each has its own.
	Hosts int
	// VolumeZones are Cinder's, with its default first. Without them it has only nova.
	VolumeZones []string
	// VolumeZoneFallback has Cinder use its default zone in place of one that it cannot use.
	VolumeZoneFallback bool
	// NoCrossZoneAttach is a Nova with cross_az_attach off.
	NoCrossZoneAttach bool
	// Driver is Octavia's default provider, if not amphora. Its ovn takes one algorithm and no filter.
	Driver string
	// DriverLacks has what Octavia answers with 501: monitors or timeouts.
	DriverLacks []string
	// PortSecurityOff makes networks without port security unless it is asked for, as OVHcloud does.
	PortSecurityOff bool
	// StatelessGroups makes stateless security groups unless told otherwise.
	StatelessGroups bool
	// RuleTemplate, if set, has the rules of every new security group, in place of the one that lets all out.
	RuleTemplate []Object
	// SpellsEveryPort shows a rule that has no range of ports with 0-65535.
	SpellsEveryPort bool
	// TLS serves with a certificate from a private CA.
	TLS bool
	// InMemory opens no port, so the cloud can run on fake time. Clients reach it through RoundTrip.
	InMemory bool
}

// Cloud is one project in one region. It is safe for concurrent use.
type Cloud struct {
	t      testing.TB
	server *httptest.Server // nil in memory

	mu        sync.Mutex // guards the rest
	db        *project
	keystone  *keystone
	nova      nova
	calls     []Call
	intercept func(Call) Fault
	late      []func()
}

// New starts a cloud that stops when the test ends.
func New(t testing.TB) *Cloud { return NewWith(t, Config{}) }

// NewWith is New with a configuration.
func NewWith(t testing.TB, config Config) *Cloud {
	if config.NovaMinor == 0 {
		config.NovaMinor = 93
	}
	if config.VolumeZones == nil {
		config.VolumeZones = zones[:1]
	}
	db := &project{config: config, url: "http://cloud.invalid", objects: map[string][]Object{}, quotas: map[string]int{}, hidden: map[string]bool{}}
	c := &Cloud{t: t, db: db, nova: nova{db, map[string]string{}, map[string]int{}},
		keystone: &keystone{db, Password, map[string]bool{}, map[string]*Cloud{}}}
	if !config.InMemory {
		c.listen()
	}
	c.AddNetwork("lab", "10.213.0.0/24")
	c.AddPool("public", "10.213.252.0/22")
	c.AddPool("public-small", "10.213.255.0/29")
	c.AddImage("blank")
	c.AddImage("other")
	for name, ram := range map[string]int{"m1.tiny": 512, "m1.small": 1024, "m1.medium": 4096, "m1.large": 8192} {
		c.db.add(flavors, Object{"name": name, "ram": ram, "vcpus": 1, "disk": 20})
	}
	c.db.add(securityGroups, Object{"name": "default"})
	return c
}

func (c *Cloud) listen() {
	c.server = httptest.NewUnstartedServer(c)
	if c.db.config.TLS {
		c.server.StartTLS()
	} else {
		c.server.Start()
	}
	c.db.url = c.server.URL
	c.t.Cleanup(c.server.Close)
}

// AuthURL returns Keystone's address.
func (c *Cloud) AuthURL() string { return c.db.url + "/identity/v3" }

// WriteClouds writes a clouds.yaml in dir, and returns its path, for OS_CLIENT_CONFIG_FILE. With TLS, it writes ca.pem too.
func (c *Cloud) WriteClouds(dir string) string {
	c.t.Helper()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			c.t.Fatal(err)
		}
		return path
	}
	entry := fmt.Sprintf(`clouds:
  %s:
    region_name: %s
    auth: {auth_url: %q, username: %s, password: %s, project_name: demo, user_domain_name: Default, project_domain_name: Default}
`, Entry, Region, c.AuthURL(), User, Password)
	if c.db.config.TLS {
		entry += "    cacert: " + write("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.server.Certificate().Raw})) + "\n"
	}
	return write("clouds.yaml", []byte(entry))
}

func (c *Cloud) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// AddNetwork adds a shared network with one subnet, and returns the network's id.
func (c *Cloud) AddNetwork(name, cidr string) string { return c.addNetwork(name, cidr, false) }

// AddPool adds an external network, and returns its id.
func (c *Cloud) AddPool(name, cidr string) string { return c.addNetwork(name, cidr, true) }

func (c *Cloud) addNetwork(name, cidr string, external bool) (id string) {
	c.locked(func() {
		id = c.db.add(networks, Object{"name": name, "router:external": external, "port_security_enabled": true, "project_id": "admin"}).id()
		subnet := Object{"name": name, "network_id": id, "cidr": cidr, "project_id": "admin"}
		neutron{c.db}.createSubnet(subnet)
		c.db.add(subnets, subnet)
	})
	return id
}

// AddImage adds an active image, and returns its id.
func (c *Cloud) AddImage(name string) (id string) {
	c.locked(func() { id = c.db.add(images, Object{"name": name, "status": "active"}).id() })
	return id
}

// AddFlavor adds a flavor with one processor. ram is in MB, and disk in GB.
func (c *Cloud) AddFlavor(name string, ram, disk int) {
	c.Add(flavors, Object{"name": name, "ram": ram, "vcpus": 1, "disk": disk})
}

// SetConsole sets the console log of each server with a name, now or later.
func (c *Cloud) SetConsole(server, log string) { c.locked(func() { c.nova.consoles[server] = log }) }

// FailBuilds sends the next n servers with a name to ERROR, for want of a host.
func (c *Cloud) FailBuilds(server string, n int) { c.locked(func() { c.nova.badBuilds[server] = n }) }

// FailMembers says whether new members of pools go to ERROR.
func (c *Cloud) FailMembers(fail bool) { c.locked(func() { c.db.badMembers = fail }) }

// SetQuota sets a limit, by its name in the API: instances, cores, ram, port, floatingip, volumes, gigabytes and so on.
// The cloud reports quotas, but does not enforce them.
func (c *Cloud) SetQuota(name string, limit int) { c.locked(func() { c.db.quotas[name] = limit }) }

// SetPassword changes the user's password, which revokes every token.
func (c *Cloud) SetPassword(password string) {
	c.locked(func() {
		c.keystone.password = password
		clear(c.keystone.tokens)
	})
}

// Hide leaves a resource out of lists, as Nova does for a cell that is down.
func (c *Cloud) Hide(id string) { c.locked(func() { c.db.hidden[id] = true }) }

// Set changes a field of a resource, with no checks.
func (c *Cloud) Set(id, field string, value any) {
	c.locked(func() {
		for kind := range c.db.objects {
			if o := c.db.find(kind, id); o != nil {
				o[field] = value
				revise(o)
			}
		}
	})
}

// Add puts a resource into a collection, with no checks, and returns its id.
func (c *Cloud) Add(collection string, o Object) (id string) {
	c.locked(func() { id = c.db.add(collection, o).id() })
	return id
}

// Objects returns shallow copies of what is in some collections, or with none named in all, by collection. Hidden ones are included.
func (c *Cloud) Objects(collections ...string) map[string][]Object {
	all := map[string][]Object{}
	c.locked(func() {
		for kind, objects := range c.db.objects {
			if len(collections) == 0 || slices.Contains(collections, kind) {
				for _, o := range objects {
					all[kind] = append(all[kind], maps.Clone(o))
				}
			}
		}
	})
	return all
}

// Settle ends every build, deletion and other change that is under way.
func (c *Cloud) Settle() { c.locked(c.db.settle) }

// UserData returns what the newest server with a name was given, or nil.
func (c *Cloud) UserData(server string) (data []byte) {
	c.locked(func() {
		for _, o := range c.db.where(servers, "name", server) {
			data, _ = base64.StdEncoding.DecodeString(o.text("user_data")) // checked when the server was made
		}
	})
	return data
}

// Holdings returns "COLLECTION NAME" for all that is in the cloud, and "COLLECTION NAME -> NAME" for what
// each port, volume, floating IP, trunk and member is attached to. It is sorted, and made once nothing is busy.
func (c *Cloud) Holdings() (all []string) {
	c.locked(func() {
		c.db.settle()
		for kind, objects := range c.db.objects {
			for _, o := range objects {
				all = append(all, kind+" "+o.text("name"))
				for _, other := range c.db.attachments(kind, o) {
					if other != nil {
						all = append(all, kind+" "+o.text("name")+" -> "+other.text("name"))
					}
				}
			}
		}
	})
	slices.Sort(all)
	return all
}
