package cluster

import (
	"maps"
	"path"
	"slices"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// tripleOChecker checks the keys that come from TripleO's templates: services, isolated networks and a role's steps.
type tripleOChecker checker

func (c tripleOChecker) check() {
	for i := range c.spec.Networks {
		c.checkIsolation(i)
	}
	c.checkServiceNetMap()
	c.checkHieraKeys("extraConfig", c.spec.ExtraConfig)
	for path, role := range c.spec.eachRole() {
		c.checkRoleServices(role, path)
		c.checkNetworkConfig(role.NetworkConfig, path+".networkConfig")
		c.checkTLS(role.TLS, path+".tls")
		c.checkHieraKeys(path+".extraConfig", role.ExtraConfig)
	}
}

const (
	maxVLAN     = 4094
	maxRoutes   = 64
	maxServices = 512
)

var (
	// networkLabel leaves room for a host and a domain within DNS's 253 characters.
	networkLabel = nameRule{dnsLabel.pattern, 32}
	serviceName  = newNameRule(`[a-z][a-z0-9_]*`, 63)
)

func (c tripleOChecker) checkIsolation(i int) {
	n, path := c.spec.Networks[i], itemPath("networks", i)
	if n.Label != "" && (!networkLabel.allows(n.Label) || !isHostName(n.Label, 63)) {
		c.add(path+".label", "%s cannot be part of a host name; use up to 32 lower-case letters, digits and inner hyphens, and not digits alone", quoted(n.Label))
	}
	if n.Unattached && i == 0 {
		c.add(path+".unattached", "a node reaches the coordinator on the first network, before any step runs; remove this, or put an attached network first")
	} else if n.Unattached && n.Name == c.spec.ServiceNetwork && c.spec.Provider.Process != nil {
		c.add(path+".unattached", "a process node runs no network step, so it would never have its address on the service network; remove this, or choose another serviceNetwork")
	}
	if n.VLAN < 0 || n.VLAN > maxVLAN {
		c.add(path+".vlan", "must be from 1 to %d", maxVLAN)
	}
	if len(n.Routes) > maxRoutes {
		c.add(path+".routes", "there are %d routes; the limit is %d", len(n.Routes), maxRoutes)
	} else if n.hasRange() {
		c.checkRouters(n, path)
	}
}

func (c tripleOChecker) checkRouters(n Network, path string) {
	if n.GatewayIP.IsValid() && !n.inside(n.GatewayIP) {
		c.add(path+".gateway", "%s is not a usable address of %s; give the router's address on this network", n.GatewayIP, n.CIDR)
	}
	for r, route := range n.Routes {
		path := itemPath(path+".routes", r)
		switch to := route.Destination; {
		case !to.IsValid():
			c.add(path+".destination", "is missing; give the range that the route leads to, such as 10.1.0.0/16")
		case to != to.Masked():
			c.add(path+".destination", "%s is an address within a range; write %s", to, to.Masked())
		case to.Addr().Is6() != n.CIDR.Addr().Is6():
			c.add(path+".destination", "%s and the network's range, %s, are not both IPv4 or both IPv6; move the route to another network", to, n.CIDR)
		}
		if !route.Nexthop.IsValid() {
			c.add(path+".nexthop", "is missing; give the address of a router within %s", n.CIDR)
		} else if !n.inside(route.Nexthop) {
			c.add(path+".nexthop", "%s is not a usable address of %s; give the router's address on this network", route.Nexthop, n.CIDR)
		}
	}
}

func (c tripleOChecker) checkServiceNetMap() {
	if len(c.spec.ServiceNetMap) > maxServices {
		c.add("serviceNetMap", "there are %d services; the limit is %d, so remove some", len(c.spec.ServiceNetMap), maxServices)
		return
	}
	for _, service := range slices.Sorted(maps.Keys(c.spec.ServiceNetMap)) {
		path := keyPath("serviceNetMap", service)
		c.checkServiceName(path, service)
		c.checkNetworkName(c.spec, path, c.spec.ServiceNetMap[service])
	}
	mapped, isMapped := c.spec.ServiceNetMap[masterService]
	if isMapped && mapped == c.spec.ServiceNetwork {
		return
	}
	c.checkNetworkName(c.spec, "serviceNetwork", c.spec.ServiceNetwork)
	if isMapped {
		c.add("serviceNetwork", "is %s, and serviceNetMap.%s is %s, but they are one setting; keep one of the two", quoted(c.spec.ServiceNetwork), masterService, quoted(mapped))
	}
}

func (c tripleOChecker) checkServiceName(path, name string) {
	if !serviceName.allows(name) {
		c.add(path, "%s is not a service's name; use up to 63 lower-case letters, digits and underscores, as in haproxy or openshift_master", quoted(name))
	}
}

func (c tripleOChecker) checkRoleServices(role *Role, path string) {
	if role.HostnameNetwork != "" {
		c.checkNetworkName(c.spec, path+".hostnameNetwork", role.HostnameNetwork)
	}
	if len(role.Services) > maxServices {
		c.add(path+".services", "there are %d services; the limit is %d, so remove some", len(role.Services), maxServices)
		return
	}
	for i, service := range role.Services {
		c.checkServiceName(itemPath(path+".services", i), service)
	}
}

var tlsPathWord = word{"a file's whole path", setting.DefaultTLSPath, text.NewPattern(`^(/[\w.-]+){2,}$`)}

func (c tripleOChecker) checkNetworkConfig(n setting.NetworkConfig, at string) {
	c.checkHook(at, n.Hook)
	if n.OSNetConfig != "" && n.IsSet() {
		c.add(at+".osNetConfig", `a script is set too; keep one of the two ("" undoes a default)`)
	}
}

func (c tripleOChecker) checkTLS(t setting.TLS, at string) {
	switch {
	case t.CertificateFile != "" && t.KeyFile == "":
		c.add(at+".keyFile", "is missing; name the file that holds the certificate's private key")
	case t.CertificateFile == "" && t.KeyFile != "":
		c.add(at+".certificateFile", "is missing; name the file that holds the key's certificate")
	}
	if t.Path != "" && path.Clean(t.Path) != t.Path {
		c.add(at+".path", "%s is not a plain path; write %s", quoted(t.Path), path.Clean(t.Path))
	} else if t.Path != "" {
		c.checkWord(tlsPathWord, at+".path", t.Path)
	}
	for i, file := range t.CAFiles {
		if file == "" {
			c.add(itemPath(at+".caFiles", i), "is empty; name a file, or remove the entry")
		}
	}
}

func (c tripleOChecker) checkHieraKeys(at string, data map[string]setting.Data) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if key == "" || !isLine(key) {
			c.add(keyPath(at, key), "a key must be one line of 1 to 255 bytes")
		}
	}
}
