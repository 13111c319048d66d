package importer

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// findAddresses reads <Role>IPs, and then DeployedServerPortMap, which wins.
func (o *overcloud) findAddresses(hostnames *yaml.Node) {
	roles := map[string]*role{}
	for _, r := range o.roles {
		roles[r.Name], r.addresses = r, map[*network][]*setting{}
		o.findRoleAddresses(r)
	}
	portMap := o.parameter("DeployedServerPortMap")
	ports := map[string]*setting{}
	for _, port := range o.entries(portMap) {
		ports[strings.ToLower(port.Key)] = port
	}
	if len(ports) > 0 {
		o.warn(portMap, `these servers exist already, and apply would make new ones; see "muster adopt"`)
	}
	for _, node := range o.spec(hostnames).Nodes() {
		r := roles[node.Role.Name]
		for _, n := range append([]*network{o.ctlplane}, r.networks...) {
			port := ports[node.Name+"-"+n.lower]
			fixed := o.items(o.mapping(port).get("fixed_ips"))
			if len(fixed) == 0 {
				continue
			}
			for len(r.addresses[n]) <= node.Index {
				r.addresses[n] = append(r.addresses[n], nil)
			}
			r.addresses[n][node.Index] = o.first(o.mapping(fixed[0]).get("ip_address"), r.addresses[n][node.Index])
			if n == o.ctlplane {
				o.findPortRange(port)
			}
		}
	}
	for _, port := range o.entries(portMap) {
		if !port.opened && !strings.HasSuffix(port.Key, "_virtual_ip") {
			o.skip(port, "it matches no host on a network; the key is the host's name, after HostnameMap, and then -ctlplane")
		}
	}
}

func (o *overcloud) findRoleAddresses(r *role) {
	networks := append([]*network{o.ctlplane}, r.networks...)
	for _, listed := range o.entries(o.mapParameter(o.alias(r, "ips"), r.Name+"IPs")) {
		i := slices.IndexFunc(networks, func(n *network) bool { return n.lower == listed.Key })
		if i < 0 {
			o.skip(listed, "role %s is on no such network", r.Name)
			continue
		}
		for index, item := range o.items(listed) {
			if index == maxNodes {
				o.fail(item, "this is past the limit of %d addresses; shorten the list", maxNodes)
				break
			}
			// Operators keep a removed node's place in the list with a word such as DELETED.
			if !strings.ContainsAny(item.Text, ".:0123456789") && item.Kind == yaml.ScalarNode {
				if item.done = true; !slices.Contains(r.SkipIndexes, index) {
					r.SkipIndexes = append(r.SkipIndexes, index)
					o.warn(item, "this is no address, so index %d is taken for a removed node's, and skipped", index)
				}
				item = nil
			}
			r.addresses[networks[i]] = append(r.addresses[networks[i]], item)
		}
	}
}

// findPortRange takes ctlplane's range, or only its length, from a deployed server's port. Both places may have it.
func (o *overcloud) findPortRange(port *setting) {
	ranges := o.items(o.mapping(port.get("network")).get("tags"))
	for _, subnet := range o.items(port.get("subnets")) {
		ranges = append([]*setting{subnet.get("cidr")}, ranges...)
	}
	for _, s := range ranges {
		if s.isSet() && (o.portRange == nil || strings.Contains(s.Text, "/") && !strings.Contains(o.portRange.Text, "/")) {
			o.portRange = s
		}
		if s.isSet() && strings.HasSuffix("/"+o.portRange.Text, "/"+s.Text) {
			s.done = true
		}
	}
}

// primaryKeys describes ctlplane, which is the undercloud's. The files give its range only in passing.
func (o *overcloud) primaryKeys() *yaml.Node {
	gateway := o.parameter("ControlPlaneDefaultRoute")
	given := o.first(o.portRange, o.parameter("ControlPlaneSubnetCidr"))
	if given != nil && !strings.Contains(given.Text, "/") {
		if within := cmp.Or(append(o.addressesOn(o.ctlplane), gateway)...); within != nil {
			given = given.with(o.address(within).String() + "/" + o.text(given))
		} else {
			o.skip(given, "the files have no address on ctlplane to go with this length")
			given = nil
		}
	}
	cidr, cidrNode := netip.Prefix{}, placeholder("the undercloud's provisioning network: cidr in undercloud.conf")
	if given != nil {
		cidr = o.prefix(given)
		cidrNode = o.from(given, word(cidr.String()))
	}
	return keys(entry{"name", word(ctlplane)}, entry{"cidr", cidrNode}, entry{"gateway", o.addressNode(gateway, o.gateway(gateway, cidr))})
}
