package cluster

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"
)

var providerNames = []string{"openstack", "docker", "process", "none"}

// check fills in the defaults, and then looks for mistakes.
func (s *Spec) check(p *problems) {
	s.fillDefaults()
	sound := s.checkSize(p)
	if sound {
		defaultOpenStack(s)
		for i := range s.Roles {
			defaultPrepare(&s.Roles[i])
		}
	}

	s.checkIdentity(p)
	s.checkProvider(p)
	s.checkCoordinator(p)
	s.checkPorts(p)
	s.checkEndpoint(p)
	checkTextMap("metadata", s.Metadata, p)
	if len(s.Networks) > maxNetworks || len(s.Roles) > maxRoles {
		return
	}
	s.checkNetworks(p)
	s.checkRoles(p)
	s.checkSteps(p)
	s.checkInventory(p)
	s.checkRollouts(p)
	if !sound {
		return
	}
	s.checkNodeNames(p)
	s.checkAdoption(p)
	s.checkAddresses(p)
	validateOpenStack(s, p)
	for i := range s.Roles {
		validatePrepare(s, &s.Roles[i], itemPath("roles", i), p)
	}
}

// checkSize reports whether Nodes and Primary are safe to call.
func (s *Spec) checkSize(p *problems) bool {
	// Other checks report an overlong name. Here it matters because every node's name repeats it.
	sound := len(s.Name) <= maxNameText
	refuse := func(path, format string, args ...any) {
		p.add(path, format, args...)
		sound = false
	}
	if len(s.Networks) == 0 {
		refuse("networks", "a cluster needs a network; add one, as in [{name: ctlplane, cidr: 10.0.0.0/24}]")
	} else if len(s.Networks) > maxNetworks {
		refuse("networks", "there are %d networks; the limit is %d, so remove some", len(s.Networks), maxNetworks)
	}
	if len(s.Roles) == 0 {
		p.add("roles", "a cluster needs a role; add one, as in [{name: worker, kind: worker, count: 1}]")
	} else if len(s.Roles) > maxRoles {
		refuse("roles", "there are %d roles; the limit is %d, so join some", len(s.Roles), maxRoles)
	}
	if len(s.HostnameMap) > maxNodes {
		refuse("hostnameMap", "there are %d entries; the limit is %d, so remove those that name no node", len(s.HostnameMap), maxNodes)
	}
	total := 0
	for i, role := range s.Roles {
		sound = sound && max(len(role.Name), len(role.HostnameFormat)) <= maxNameText
		path := itemPath("roles", i) + ".count"
		switch {
		case role.Count < 0:
			p.add(path, "must be 0 or more")
		case role.Count > maxNodes-total:
			refuse(path, "this takes the cluster past %d nodes, the limit; lower the count", maxNodes)
		default:
			total += role.Count
		}
	}
	return sound
}

var (
	environmentName = newNameRule(`[A-Za-z0-9][\w.-]*`, 63)
	endpointPath    = newNameRule(`(/[\w~-][\w.~-]*)+`, 255)
)

// maxDomain leaves room for a host and a network label within DNS's 253 characters.
const maxDomain = 150

func (s *Spec) checkIdentity(p *problems) {
	if s.APIVersion == "" {
		p.add("apiVersion", `is missing; start the file with "apiVersion: %s"`, APIVersion)
	} else if s.APIVersion != APIVersion {
		p.add("apiVersion", "this muster cannot read %s; write %s, or upgrade muster", quoted(s.APIVersion), APIVersion)
	}
	if s.Name == "" {
		p.add("name", "is missing; give the cluster a name, such as demo")
	} else if !dnsLabel.allows(s.Name) {
		p.add("name", "%s cannot be part of a host name; %s", quoted(s.Name), labelRule)
	}
	if s.Environment != "" && !environmentName.allows(s.Environment) {
		p.add("environment", "cannot use %s; use up to 63 letters, digits, dots, hyphens and underscores", quoted(s.Environment))
	}
	if !isHostName(s.Domain, maxDomain) {
		p.add("domain", "%s is not a domain; write one in lower case, such as example.test, of up to %d characters and with no final dot", quoted(s.Domain), maxDomain)
	}
}

func (s *Spec) checkProvider(p *problems) {
	var set []string
	for i, isSet := range []bool{s.Provider.OpenStack != nil, s.Provider.Docker != nil, s.Provider.Process != nil, s.Provider.None != nil} {
		if isSet {
			set = append(set, providerNames[i])
		}
	}
	if len(set) == 0 {
		p.add("provider", "is empty; write one of openstack: {}, docker: {}, process: {} and none: {} under provider")
	} else if len(set) > 1 {
		p.add("provider", "%s are set; keep one", strings.Join(set, " and "))
	}
	if s.Provider.Docker != nil {
		checkTextMap("provider.docker.labels", s.Provider.Docker.Labels, p)
	}
	if s.Parallelism < 1 || s.Parallelism > 256 {
		p.add("parallelism", "must be from 1 to 256")
	}
}

func (s *Spec) checkCoordinator(p *problems) {
	c := s.Coordinator
	host, _, err := splitCoordinator(c.Address)
	ip, _ := netip.ParseAddr(host)
	switch {
	case c.Address == "" && (s.Provider.OpenStack != nil || s.Provider.None != nil):
		p.add("coordinator.address", "is missing; with %s, give the host or host:port at which servers reach this machine", s.Provider.Name())
	case c.Address == "":
	case err != nil:
		p.add("coordinator.address", "cannot use %s: %v", quoted(c.Address), err)
	case host == "" || ip.IsUnspecified() || ip.IsMulticast():
		p.add("coordinator.address", "nodes cannot connect to %s; give an address of this machine, and put where to bind in coordinator.listen", quoted(c.Address))
	}
	if _, _, err := splitCoordinator(c.Listen); err != nil {
		p.add("coordinator.listen", "cannot use %s: %v", quoted(c.Listen), err)
	}
	if c.TokenLifetime < 0 {
		p.add("coordinator.tokenLifetime", "must be more than 0")
	}
	// The issuing CA is renewed a year before its end.
	if lifetime := time.Duration(c.CertificateLifetime); lifetime < 10*time.Second || lifetime > 365*24*time.Hour {
		p.add("coordinator.certificateLifetime", "must be from 10s to 8760h")
	}
}

// checkPorts finds two things that would listen on the same port of a node.
func (s *Spec) checkPorts(p *problems) {
	users := map[int]string{22: "SSH", 2379: "etcd", 2380: "etcd", 10250: "the kubelet", 10255: "the kubelet"}
	type portKey struct {
		path string
		port int
	}
	// A port at its default goes first, so that the one which was changed takes the blame.
	var usual, changed []portKey
	for _, key := range []portKey{{"apiPort", s.APIPort}, {"endpoint.port", s.Endpoint.Port}, {"gossipPort", s.GossipPort}} {
		if key == (portKey{"gossipPort", DefaultGossipPort}) || key == (portKey{"endpoint.port", DefaultEndpointPort}) {
			usual = append(usual, key)
		} else {
			changed = append(changed, key)
		}
	}
	for _, key := range append(usual, changed...) {
		if key.port < 1 || key.port > 65535 {
			p.add(key.path, "must be a port from 1 to 65535")
		} else if user, taken := users[key.port]; taken {
			p.add(key.path, "port %d is taken by %s; choose another", key.port, user)
		} else {
			users[key.port] = key.path
		}
	}
}

func (s *Spec) checkEndpoint(p *problems) {
	if !endpointPath.allows(s.Endpoint.Path) {
		p.add("endpoint.path", "cannot use %s; write a path such as /config, with no query and no final slash", quoted(s.Endpoint.Path))
	}
	if s.Endpoint.CAFile != "" && s.Endpoint.InsecureSkipVerify {
		p.add("endpoint.insecureSkipVerify", bothTrusts)
	}
}

const bothTrusts = "this turns off the check that caFile is for; keep one of the two"

func checkTextMap(path string, m map[string]string, p *problems) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if key == "" || len(key) > 255 || strings.ContainsFunc(key, unicode.IsControl) {
			p.add(keyPath(path, key), "a key must be one line of 1 to 255 bytes")
		} else if len(m[key]) > 255 || strings.ContainsFunc(m[key], unicode.IsControl) {
			p.add(keyPath(path, key), "a value must be one line of at most 255 bytes")
		}
	}
}
