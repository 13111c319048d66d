package importer

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
)

const existsAlready = `these servers exist already, and apply would make new ones; see "muster adopt"`

// findAddresses reads <Role>IPs, a bare metal file, DeployedServerPortMap and NodePortMap. Each wins over those before it.
func (o *overcloud) findAddresses(hostnames *yaml.Node) {
	o.findLeaves()
	roles := map[string]*role{}
	for _, r := range o.roles {
		roles[r.Name] = r
		o.findRoleAddresses(r)
		o.findInstanceAddresses(r)
	}
	serverPorts, nodePorts := o.portMap("DeployedServerPortMap"), o.portMap("NodePortMap")
	for _, node := range o.spec(hostnames).Nodes() {
		r := roles[node.Role.Name]
		o.findServerPorts(r, node, serverPorts)
		o.findNodePorts(r, node, nodePorts[node.Name])
		delete(nodePorts, node.Name)
	}
	for _, port := range serverPorts {
		if !port.opened && !strings.HasSuffix(port.Key, "_virtual_ip") {
			o.skip(port, "it matches no host on a network; the key is the host's name, after HostnameMap, and then -ctlplane")
		}
	}
	for _, ports := range nodePorts {
		o.skip(ports, "it matches no host; the key is the host's name, after HostnameMap, so check --stack and the counts")
	}
}

// portMap returns the entries of a parameter that describes deployed servers, by their keys in lower case.
func (o *overcloud) portMap(name string) map[string]*setting {
	parameter, ports := o.parameter(name), map[string]*setting{}
	for _, port := range o.entries(parameter) {
		ports[strings.ToLower(port.Key)] = port
	}
	if len(ports) > 0 {
		o.warn(parameter, existsAlready)
	}
	return ports
}

func (o *overcloud) setAddress(r *role, n *network, index int, address *setting) {
	if address == nil {
		return
	}
	if n == o.ctlplane && r.onOtherLeaf {
		o.skip(address, "it is on another subnet of ctlplane, which has one range in muster")
		return
	}
	for len(r.addresses[n]) <= index {
		r.addresses[n] = append(r.addresses[n], nil)
	}
	if earlier := r.addresses[n][index]; earlier != nil && earlier.Text == address.Text {
		earlier.done = true
	} else {
		o.overridden(earlier, address)
	}
	r.addresses[n][index] = address
}

// findLeaves marks the roles that are on another subnet of ctlplane than the first role with nodes.
func (o *overcloud) findLeaves() {
	first := ""
	for _, r := range o.roles {
		leaf := cmp.Or(o.parameter(r.Name+"ControlPlaneSubnet"), assumed("ctlplane-subnet")).Text
		if r.Count > 0 {
			first = cmp.Or(first, leaf)
			r.onOtherLeaf = leaf != first
		}
	}
}

func (o *overcloud) findServerPorts(r *role, node cluster.Node, ports map[string]*setting) {
	for _, n := range append([]*network{o.ctlplane}, r.networks...) {
		port := ports[node.Name+"-"+n.lower]
		fixed := o.items(o.mapping(port).get("fixed_ips"))
		if len(fixed) == 0 {
			continue
		}
		o.setAddress(r, n, node.Index, o.mapping(fixed[0]).get("ip_address"))
		if n == o.ctlplane && !r.onOtherLeaf {
			o.findPortRange(port)
		}
	}
}

// findNodePorts reads a node's entry of NodePortMap, which has its port on each network.
func (o *overcloud) findNodePorts(r *role, node cluster.Node, ports *setting) {
	for _, port := range o.entries(ports) {
		n := o.networkOf(r, port.Key)
		if n == nil {
			o.skip(port, "role %s is on no such network", r.Name)
			continue
		}
		o.setAddress(r, n, node.Index, o.mapping(port).get("ip_address"))
		o.text(port.get("ip_address_uri")) // It is the same address.
		given := port.get("ip_subnet")
		if o.prefix(given).IsValid() && (n != o.ctlplane || !r.onOtherLeaf) && !n.hasPortRange() {
			n.portRange = given
		}
	}
}

// hasPortRange is false while the ports have given nothing, or only a length.
func (n *network) hasPortRange() bool {
	return n.portRange != nil && strings.Contains(n.portRange.Text, "/")
}

func (o *overcloud) findRoleAddresses(r *role) {
	for _, listed := range o.entries(o.mapParameter(o.alias(r, "ips"), r.Name+"IPs")) {
		n := o.networkOf(r, listed.Key)
		if n == nil {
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
				continue
			}
			o.setAddress(r, n, index, item)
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
		if s.isSet() && (o.ctlplane.portRange == nil || strings.Contains(s.Text, "/") && !o.ctlplane.hasPortRange()) {
			o.ctlplane.portRange = s
		}
		if s.isSet() && strings.HasSuffix("/"+o.ctlplane.portRange.Text, "/"+s.Text) {
			s.done = true
		}
	}
}

// primaryKeys describes ctlplane, which is the undercloud's. The files give its range only in passing.
func (o *overcloud) primaryKeys() *yaml.Node {
	gateway := o.parameter("ControlPlaneDefaultRoute")
	given := o.first(o.ctlplane.portRange, o.parameter("ControlPlaneSubnetCidr"))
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
