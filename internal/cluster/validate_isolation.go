package cluster

import (
	"maps"
	"slices"
)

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

func (s *Spec) checkIsolation(i int, p *problems) {
	n, path := s.Networks[i], itemPath("networks", i)
	if n.Label != "" && (!networkLabel.allows(n.Label) || !isHostName(n.Label, 63)) {
		p.add(path+".label", "%s cannot be part of a host name; use up to 32 lower-case letters, digits and inner hyphens, and not digits alone", quoted(n.Label))
	}
	if n.Unattached && i == 0 {
		p.add(path+".unattached", "a node reaches the coordinator on the first network, before any step runs; remove this, or put an attached network first")
	} else if n.Unattached && n.Name == s.ServiceNetwork && s.Provider.Process != nil {
		p.add(path+".unattached", "a process node runs no network step, so it would never have its address on the service network; remove this, or choose another serviceNetwork")
	}
	if n.VLAN < 0 || n.VLAN > maxVLAN {
		p.add(path+".vlan", "must be from 1 to %d", maxVLAN)
	}
	if len(n.Routes) > maxRoutes {
		p.add(path+".routes", "there are %d routes; the limit is %d", len(n.Routes), maxRoutes)
	} else if n.hasRange() {
		n.checkRouters(path, p)
	}
}

func (n Network) checkRouters(path string, p *problems) {
	if n.GatewayIP.IsValid() && !n.inside(n.GatewayIP) {
		p.add(path+".gateway", "%s is not a usable address of %s; give the router's address on this network", n.GatewayIP, n.CIDR)
	}
	for r, route := range n.Routes {
		path := itemPath(path+".routes", r)
		switch to := route.Destination; {
		case !to.IsValid():
			p.add(path+".destination", "is missing; give the range that the route leads to, such as 10.1.0.0/16")
		case to != to.Masked():
			p.add(path+".destination", "%s is an address within a range; write %s", to, to.Masked())
		case to.Addr().Is6() != n.CIDR.Addr().Is6():
			p.add(path+".destination", "%s and the network's range, %s, are not both IPv4 or both IPv6; move the route to another network", to, n.CIDR)
		}
		if !route.Nexthop.IsValid() {
			p.add(path+".nexthop", "is missing; give the address of a router within %s", n.CIDR)
		} else if !n.inside(route.Nexthop) {
			p.add(path+".nexthop", "%s is not a usable address of %s; give the router's address on this network", route.Nexthop, n.CIDR)
		}
	}
}

func (s *Spec) checkServiceNetMap(p *problems) {
	if len(s.ServiceNetMap) > maxServices {
		p.add("serviceNetMap", "there are %d services; the limit is %d, so remove some", len(s.ServiceNetMap), maxServices)
		return
	}
	for _, service := range slices.Sorted(maps.Keys(s.ServiceNetMap)) {
		path := keyPath("serviceNetMap", service)
		checkServiceName(path, service, p)
		s.checkNetworkName(path, s.ServiceNetMap[service], p)
	}
	mapped, isMapped := s.ServiceNetMap[masterService]
	if isMapped && mapped == s.ServiceNetwork {
		return
	}
	s.checkNetworkName("serviceNetwork", s.ServiceNetwork, p)
	if isMapped {
		p.add("serviceNetwork", "is %s, and serviceNetMap.%s is %s, but they are one setting; keep one of the two", quoted(s.ServiceNetwork), masterService, quoted(mapped))
	}
}

func checkServiceName(path, name string, p *problems) {
	if !serviceName.allows(name) {
		p.add(path, "%s is not a service's name; use up to 63 lower-case letters, digits and underscores, as in haproxy or openshift_master", quoted(name))
	}
}

func (s *Spec) checkRoleServices(role *Role, path string, p *problems) {
	if role.HostnameNetwork != "" {
		s.checkNetworkName(path+".hostnameNetwork", role.HostnameNetwork, p)
	}
	if len(role.Services) > maxServices {
		p.add(path+".services", "there are %d services; the limit is %d, so remove some", len(role.Services), maxServices)
		return
	}
	for i, service := range role.Services {
		checkServiceName(itemPath(path+".services", i), service, p)
	}
}
