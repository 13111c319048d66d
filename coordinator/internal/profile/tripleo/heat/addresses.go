package heat

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/internal/cluster"
)

const existsAlready = `these servers exist already, and apply would make new ones; see "muster adopt"`

// findAddresses reads <Role>IPs, a bare metal file, DeployedServerPortMap and NodePortMap. Each wins over those before it.
func (o *overcloud) findAddresses(hostnames *yaml.Node) {
	roles, firstLeaf := map[string]*role{}, ""
	for _, r := range o.roles {
		roles[r.Name] = r
		// The first role with nodes decides which subnet of ctlplane the cluster file has.
		if leaf := cmp.Or(r.parameter("ControlPlaneSubnet"), o.env.Assumed("ctlplane-subnet")).Text; r.Count > 0 {
			firstLeaf = cmp.Or(firstLeaf, leaf)
			r.onOtherLeaf = leaf != firstLeaf
		}
		r.findRoleAddresses()
		r.findInstanceAddresses()
	}
	serverPorts, nodePorts := o.env.portMap("DeployedServerPortMap"), o.env.portMap("NodePortMap")
	for _, node := range o.nodes(hostnames) {
		r := roles[node.Role.Name]
		r.findServerPorts(node, serverPorts)
		r.findNodePorts(node, nodePorts[node.Name])
		delete(nodePorts, node.Name)
	}
	for _, port := range serverPorts {
		if !port.Opened && !strings.HasSuffix(port.Key, "_virtual_ip") {
			port.Skip("it matches no host on a network; the key is the host's name, after HostnameMap, and then -ctlplane")
		}
	}
	for _, ports := range nodePorts {
		ports.Skip("it matches no host; the key is the host's name, after HostnameMap, so check --stack and the counts")
	}
}

// portMap returns the entries of a parameter that describes deployed servers, by their keys in lower case.
func (e *environment) portMap(name string) map[string]*setting {
	parameter, ports := e.parameter(name), map[string]*setting{}
	for _, port := range parameter.Entries() {
		ports[strings.ToLower(port.Key)] = port
	}
	if len(ports) > 0 {
		parameter.Warn(existsAlready)
	}
	return ports
}

// isOutside reports whether n is ctlplane, and the role on another subnet of it.
func (r *role) isOutside(n *network) bool { return n == r.networks[0] && r.onOtherLeaf }

func (r *role) setAddress(n *network, index int, address *setting) {
	if address == nil {
		return
	} else if r.isOutside(n) {
		address.Skip("it is on another subnet of ctlplane, which has one range in muster")
		return
	}
	for len(r.addresses[n]) <= index {
		r.addresses[n] = append(r.addresses[n], nil)
	}
	if earlier := r.addresses[n][index]; earlier != nil && earlier.Text == address.Text {
		earlier.Done = true
	} else {
		importer.Replace(earlier, address)
	}
	r.addresses[n][index] = address
}

func (r *role) findServerPorts(node cluster.Node, ports map[string]*setting) {
	for _, n := range r.networks {
		port := ports[node.Name+"-"+n.lower]
		fixed := port.Map().Get("fixed_ips").Items()
		if len(fixed) == 0 {
			continue
		}
		r.setAddress(n, node.Index, fixed[0].Map().Get("ip_address"))
		if n == r.networks[0] && !r.onOtherLeaf {
			n.findPortRange(port)
		}
	}
}

// findNodePorts reads a node's entry of NodePortMap, which has its port on each network.
func (r *role) findNodePorts(node cluster.Node, ports *setting) {
	for _, port := range ports.Entries() {
		n := namedLower(r.networks, port.Key)
		if n == nil {
			port.Skip("role %s is on no such network", r.Name)
			continue
		}
		r.setAddress(n, node.Index, port.Map().Get("ip_address"))
		port.Get("ip_address_uri").Take() // It is the same address.
		given := port.Get("ip_subnet")
		if given.Prefix().IsValid() && !r.isOutside(n) && !n.hasPortRange() {
			n.portRange = given
		}
	}
}

// hasPortRange is false while the ports have given nothing, or only a length.
func (n *network) hasPortRange() bool {
	return n.portRange != nil && strings.Contains(n.portRange.Text, "/")
}

func (r *role) findRoleAddresses() {
	for _, listed := range r.mapParameter("ips", "IPs").Entries() {
		n := namedLower(r.networks, listed.Key)
		if n == nil {
			listed.Skip("role %s is on no such network", r.Name)
			continue
		}
		for index, item := range listed.Items() {
			if index == importer.MaxNodes {
				item.Fail("this is past the limit of %d addresses; shorten the list", importer.MaxNodes)
				break
			}
			// Operators keep a removed node's place in the list with a word such as DELETED.
			if !strings.ContainsAny(item.Text, ".:0123456789") && item.Kind == yaml.ScalarNode {
				item.Done = true
				if !slices.Contains(r.SkipIndexes, index) {
					r.SkipIndexes = append(r.SkipIndexes, index)
					item.Warn("this is no address, so index %d is taken for a removed node's, and skipped", index)
				}
				continue
			}
			r.setAddress(n, index, item)
		}
	}
}

// findPortRange takes ctlplane's range, or only its length, from a deployed server's port. Both places may have it.
func (n *network) findPortRange(port *setting) {
	ranges := port.Get("network").Map().Get("tags").Items()
	for _, subnet := range port.Get("subnets").Items() {
		ranges = append([]*setting{subnet.Get("cidr")}, ranges...)
	}
	for _, s := range ranges {
		if s.IsSet() && (n.portRange == nil || strings.Contains(s.Text, "/") && !n.hasPortRange()) {
			n.portRange = s
		}
		if s.IsSet() && strings.HasSuffix("/"+n.portRange.Text, "/"+s.Text) {
			s.Done = true
		}
	}
}

// primaryKeys describes ctlplane, which is the undercloud's. The files give its range only in passing.
func (n *network) primaryKeys(addresses []*setting) *yaml.Node {
	gateway := n.env.parameter("ControlPlaneDefaultRoute")
	given := importer.First(n.portRange, n.env.parameter("ControlPlaneSubnetCidr"))
	if given != nil && !strings.Contains(given.Text, "/") {
		if within := cmp.Or(append(addresses, gateway)...); within != nil {
			given = given.With(within.Address().String() + "/" + given.Take())
		} else {
			given.Skip("the files have no address on ctlplane to go with this length")
			given = nil
		}
	}
	cidr := given.Prefix()
	cidrNode := cmp.Or(given.Gives(cidr), importer.Placeholder("the undercloud's provisioning network: cidr in undercloud.conf"))
	return importer.Keys("name", ctlplane, "cidr", cidrNode, "gateway", gateway.Gives(gatewayIn(gateway, cidr)))
}
