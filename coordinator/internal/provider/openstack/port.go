package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/attachinterfaces"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

const kindPort = "port"

var quotaPorts = neutronQuota("ports", "port")

// port has the port security field, which gophercloud's type lacks.
type port struct {
	ID             string              `json:"id"`
	Name           string              `json:"name"`
	Description    string              `json:"description"`
	NetworkID      string              `json:"network_id"`
	MACAddress     string              `json:"mac_address"`
	DeviceOwner    string              `json:"device_owner"`
	DeviceID       string              `json:"device_id"`
	FixedIPs       []ports.IP          `json:"fixed_ips"`
	SecurityGroups []string            `json:"security_groups"`
	Up             bool                `json:"admin_state_up"`
	PortSecurity   *bool               `json:"port_security_enabled"`
	AddressPairs   []ports.AddressPair `json:"allowed_address_pairs"`
	Tags           []string            `json:"tags"`
	Revision       *int                `json:"revision_number"`
}

// fixedIP returns the address that lies in one of the cluster's ranges: a dual-stack network adds others, in any order.
func (p *port) fixedIP(spec *cluster.Spec) ports.IP {
	for _, ip := range p.FixedIPs {
		address := parseAddress(ip.IPAddress)
		if slices.ContainsFunc(spec.Networks, func(n cluster.Network) bool { return n.CIDR.Contains(address) }) {
			return ip
		}
	}
	if len(p.FixedIPs) > 0 {
		return p.FixedIPs[0]
	}
	return ports.IP{}
}

func (p *port) describe(o *object, spec *cluster.Spec) {
	ip := p.fixedIP(spec)
	o.address = parseAddress(ip.IPAddress)
	o.Fields = []plan.Field{
		field("name", p.Name), field("network", p.NetworkID), field("subnet", ip.SubnetID), field("address", addressText(o.address)),
		field("portSecurity", strconv.FormatBool(enabled(p.PortSecurity))),
		field("enabled", strconv.FormatBool(p.Up)), field("device", p.DeviceID),
	}
	o.holds = append([]string{p.NetworkID, ip.SubnetID}, p.SecurityGroups...)
	o.inUse, o.cost = p.DeviceID != "", usage{quotaPorts: 1}
}

// portKind makes the nodes' ports. Its table also has the ports that other kinds make.
type portKind struct {
	*scope
	table    *table[port]
	networks *networkKind
	groups   *groupKind

	// attached has each node's ports, in the order of its interfaces.
	attached map[string][]ref
	// chosen has the ports whose address the file gives.
	chosen map[plan.Key]portSpec
	// addedGroups has, by the id of a port that stays, the ids of the security groups that others put on it.
	addedGroups map[string][]string
	// allowedOn has, by the id of a port that stays, the addresses that the file allows on it.
	allowedOn map[string][]netip.Prefix
	// reserved has the ports of the virtual IPs that exist. virtualIPs has the address of each wanted one, where that is known.
	reserved   []*object
	virtualIPs map[plan.Key]netip.Addr
}

func newPorts(s *scope, networks *networkKind, groups *groupKind) *portKind {
	return &portKind{
		scope: s, networks: networks, groups: groups,
		table: declare(&table[port]{
			service: s.neutron, path: "ports", inProject: true,
			nodeKinds: []string{kindPort, kindSubport}, kinds: []string{kindInterface, kindKeptAddress, kindVirtualIP},
			identify: func(p *port) identity { return identity{p.ID, p.Name, p.Description} },
		}),
		attached: map[string][]ref{}, chosen: map[plan.Key]portSpec{}, addedGroups: map[string][]string{},
		allowedOn: map[string][]netip.Prefix{}, virtualIPs: map[plan.Key]netip.Addr{},
	}
}

func (k *portKind) list(ctx context.Context) error { return k.table.load(ctx) }

func (k *portKind) describe() {
	for p, o := range k.table.owned(kindPort, kindSubport, kindKeptAddress) {
		p.describe(o, k.spec)
		o.remove = func(ctx context.Context) error {
			if err := k.detachPort(ctx, p.DeviceID, p.ID); err != nil {
				return err
			}
			return k.table.remove(ctx, p.ID)
		}
	}
}

// detachPort has Nova unplug a port of one of the cluster's servers, which deleting the port does not do on every cloud.
func (k *portKind) detachPort(ctx context.Context, serverID, portID string) error {
	if k.found.object(serverID) == nil {
		return nil
	}
	return k.conn.RetryOnConflict(ctx, func() error {
		return session.IgnoreGone(attachinterfaces.Delete(ctx, k.nova.client, serverID, portID).Err)
	})
}

// portSpec describes a port to make.
type portSpec struct {
	name    string
	on      segment
	address netip.Addr
	groups  []ref
	owner   string
	pairs   addressPairs
}

// firstPort points at a node's port on the primary network, which is its first interface.
func firstPort(spec *cluster.Spec, node cluster.Node) ref {
	return ref{key: keyOf(kindPort, node.Name, spec.Primary().Name)}
}

func (k *portKind) wantFor(node cluster.Node) error {
	groups, err := k.groups.of(node.Role)
	if err != nil {
		return err
	}
	var attached []ref
	for _, n := range k.spec.NetworksOf(node.Role) {
		spec := portSpec{name: node.Name + "-" + n.Name, on: k.networks.segments[n.Name], address: node.FixedIP(n.Name), groups: groups}
		if !n.Unattached {
			spec.pairs = pairsOf(k.spec, node.Role, n.Name)
		}
		if made := k.wantPort(keyOf(kindPort, node.Name, n.Name), node.Role, spec); n.Unattached {
			k.wanted.precedeServer(node, made.key) // it only holds an address
		} else {
			attached = append(attached, made)
		}
	}
	for _, n := range k.design.Roles[node.Role.Name].Networks {
		spec := portSpec{name: node.Name + "-" + n.Suffix, on: k.networks.segments[n.Name]}
		attached = append(attached, k.wantPort(keyOf(kindPort, node.Name, n.Name), node.Role, spec))
	}
	k.attached[node.Name] = attached
	return nil
}

func (k *portKind) wantPort(key plan.Key, role *cluster.Role, spec portSpec) ref {
	w := k.wanted.add(key, field("name", spec.name), fixed(refField("network", spec.on.network)), field("enabled", "true"))
	w.cost = usage{quotaPorts: 1}
	if spec.on.subnet != (ref{}) {
		w.Fields = append(w.Fields, fixed(refField("subnet", spec.on.subnet)))
	}
	if spec.address.IsValid() {
		w.Fields = append(w.Fields, field("address", spec.address.String()))
		k.chosen[key] = spec
		if spec.on.foreign && spec.on.cidr.Contains(spec.address) && k.found.address(key) != spec.address {
			// It is no refusal: an administrator may choose an address, and so may anyone under another policy.
			w.notes = []string{fmt.Sprintf("Warning: network %s is another project's, and %s.", spec.on.name, foreignAddressAdvice)}
		}
	}
	if len(spec.groups) == 0 {
		spec.groups = k.groups.defaultGroup()
	}
	guarded := !spec.on.unguarded && len(spec.groups) > 0
	var managed portGroups
	if guarded {
		managed = portGroups{wanted: spec.groups, dropped: k.groups.ids(k.request.Dropped[role.Name].SecurityGroups)}
		w.Fields = append(w.Fields, refField("securityGroups", spec.groups...), field("portSecurity", "true"))
	} else if spec.on.open {
		w.Fields = append(w.Fields, field("portSecurity", "false"))
	}
	k.compareGroups(key, managed)
	if !guarded {
		spec.pairs = addressPairs{} // any address is allowed, and Neutron refuses pairs
	}
	k.comparePairs(w, spec)
	w.create = func(ctx context.Context) (string, error) {
		options := ports.CreateOpts{Name: spec.name, Description: k.mark.of(key), NetworkID: k.found.resolve(spec.on.network), DeviceOwner: spec.owner}
		if guarded || spec.on.open {
			options.SecurityGroups = new(k.found.resolveAll(managed.wanted))
		}
		if ip := (ports.IP{SubnetID: k.found.resolve(spec.on.subnet), IPAddress: addressText(spec.address)}); ip != (ports.IP{}) {
			options.FixedIPs = []ports.IP{ip}
		}
		made, id, err := k.createPortOn(ctx, key, options, spec.on)
		if err != nil {
			return "", err
		}
		return id, cmp.Or(k.notePort(key, made, spec.on), k.tagNewPort(ctx, made, managed.record()), k.mendPairs(ctx, made, spec))
	}
	w.update = func(ctx context.Context, id string) error {
		updated, err := k.mendPort(ctx, id, spec, managed)
		if err != nil {
			return err
		}
		return cmp.Or(k.notePort(key, updated, spec.on), k.mendPairs(ctx, updated, spec))
	}
	return ref{key: key}
}

const foreignAddressAdvice = "by default only a network's owner may choose an address on it: " +
	"remove fixedIPs, or ask the cloud's administrator to allow that"

// createPortOn takes an address from the first of a provider network's allowed subnets that has one.
func (k *portKind) createPortOn(ctx context.Context, key plan.Key, options ports.CreateOpts, on segment) (made *port, id string, err error) {
	if options.FixedIPs != nil || len(on.choices) == 0 {
		made, id, err = createPort(ctx, k.table, key, options)
		if on.foreign && k.chosen[key].address.IsValid() && session.Is(err, http.StatusForbidden) {
			err = fmt.Errorf("network %s is another project's, and %s: %w", on.name, foreignAddressAdvice, err)
		}
		return made, id, err
	}
	for _, subnet := range on.choices {
		options.FixedIPs = []ports.IP{{SubnetID: subnet}}
		made, id, err = createPort(ctx, k.table, key, options)
		if !session.Is(err, http.StatusConflict) {
			break
		}
	}
	return made, id, err
}

func createPort(ctx context.Context, t *table[port], key plan.Key, options ports.CreateOpts) (*port, string, error) {
	return t.create(ctx, key, func() (*port, error) {
		made := new(port)
		return made, ports.Create(ctx, t.service.client, options).ExtractInto(made)
	})
}

func (k *portKind) notePort(key plan.Key, p *port, on segment) error {
	address := parseAddress(p.fixedIP(k.spec).IPAddress)
	k.found.note(key, facts{address: address})
	if address.IsValid() && !on.cidr.Contains(address) {
		return fmt.Errorf("it was given %s, which is outside %s: correct the cidr of network %s", address, on.cidr, on.name)
	}
	return nil
}

// portUpdate has the port security field, and fails with 412 if the port has changed since it was read.
type portUpdate struct {
	Name           string     `json:"name"`
	Up             bool       `json:"admin_state_up"`
	FixedIPs       []ports.IP `json:"fixed_ips,omitempty"`
	SecurityGroups *[]string  `json:"security_groups,omitempty"`
	PortSecurity   *bool      `json:"port_security_enabled,omitempty"`
	Revision       *int       `json:"-" h:"If-Match"`
}

func (u portUpdate) ToPortUpdateMap() (map[string]any, error) { return map[string]any{"port": u}, nil }

// mendPort keeps the groups and addresses that others added. Neutron takes each only as a whole set, so it reads them afresh.
func (k *portKind) mendPort(ctx context.Context, id string, spec portSpec, g portGroups) (*port, error) {
	guarded, updated := len(g.wanted) > 0, new(port)
	// A group is recorded before it is added, so that a kill cannot leave it looking like someone else's.
	if err := k.tagPort(ctx, k.table.own[id], g.tags()...); err != nil {
		return nil, err
	}
	err := k.conn.RetryOnConflict(ctx, func() error {
		current, err := k.table.current(ctx, id)
		if err != nil {
			return err
		}
		update := portUpdate{Name: spec.name, Up: true, Revision: current.Revision}
		if guarded {
			_, others := k.splitGroups(current, g)
			update.SecurityGroups = new(append(k.found.resolveAll(g.wanted), others...))
		} else if spec.on.open {
			update.SecurityGroups = &[]string{}
		}
		// Many clouds let only a network's owner name this field, so it is sent only to change it.
		if update.SecurityGroups != nil && enabled(current.PortSecurity) != guarded {
			update.PortSecurity = &guarded
		}
		if old := current.fixedIP(k.spec); spec.address.IsValid() && spec.address != parseAddress(old.IPAddress) {
			others := slices.DeleteFunc(slices.Clone(current.FixedIPs), func(ip ports.IP) bool {
				return ip == old || parseAddress(ip.IPAddress) == spec.address
			})
			update.FixedIPs = append([]ports.IP{{SubnetID: k.found.resolve(spec.on.subnet), IPAddress: spec.address.String()}}, others...)
		}
		return ports.Update(ctx, k.neutron.client, id, update).ExtractInto(updated)
	})
	if err != nil {
		return nil, err
	}
	return updated, k.recordGroups(ctx, updated, g)
}

// adjust names the port that has a chosen address and will keep it, if the project can see one.
func (k *portKind) adjust() {
	type spot struct {
		network string
		address netip.Addr
	}
	wanted := map[spot]*want{}
	for key, spec := range k.chosen {
		wanted[spot{k.found.resolve(spec.on.network), spec.address}] = k.wanted.byKey[key]
	}
	for _, p := range k.table.rows {
		key, ours := k.mark.read(p.Description)
		if ours && (k.wanted.byKey[key] == nil || k.chosen[key].address.IsValid()) {
			continue
		}
		for _, ip := range p.FixedIPs {
			if w := wanted[spot{p.NetworkID, parseAddress(ip.IPAddress)}]; w != nil {
				w.obstacle = fmt.Errorf("cannot use %s for %s: port %s has it: choose another address", ip.IPAddress, w.Key, strings.TrimSpace(p.ID+" "+p.Name))
			}
		}
	}
}

// noteLosses names what others have added to the cluster's ports, and the ports of others that use its resources.
func (k *portKind) noteLosses(losses []*loss) {
	// On a port that no spec describes and that has no record, all that any role names or has dropped counts as muster's.
	var named []string
	for _, role := range k.spec.Roles {
		named = slices.Concat(named, k.request.Dropped[role.Name].SecurityGroups, role.SecurityGroups)
	}
	if !enabled(k.cloud.CreateSecurityGroups) {
		named = append(named, "default")
	}
	leaving, users := portGroups{dropped: k.groups.ids(named)}, k.foreignPorts()
	for _, l := range losses {
		if p := k.table.own[l.ID]; p != nil {
			others := k.addedGroups[p.ID]
			if k.wanted.byKey[l.Key] == nil {
				_, others = k.splitGroups(p, leaving)
			}
			l.releases("security groups", k.groups.names(others))
			k.noteAdditions(l, p)
		}
		if l.Kind == plan.Server {
			l.tell("The deletion of %s unplugs ports that muster did not make, and Nova deletes those that it made itself: %s.", users[l.ID])
		} else {
			l.tell("Ports that muster did not make use %s, which cannot be deleted until they let go: %s.", users[l.ID])
		}
	}
}

// foreignPorts names the ports of others, by the id of each server, router, subnet and security group that they use.
func (k *portKind) foreignPorts() map[string][]string {
	ownVIPs := map[string]bool{}
	for _, b := range tableOf[loadbalancers.LoadBalancer](k.found).rows {
		ownVIPs[b.VipPortID] = k.found.objects[b.ID] != nil
	}
	users := map[string][]string{}
	for _, p := range k.table.rows {
		// Neutron removes its own ports, such as those for DHCP, by itself.
		neutrons := strings.HasPrefix(p.DeviceOwner, "network:") && !strings.Contains(p.DeviceOwner, "interface")
		// Octavia's OVN driver removes the port of its monitors with the last of them.
		monitors := strings.HasPrefix(p.DeviceOwner, "ovn-lb-hm:")
		if k.found.objects[p.ID] != nil || ownVIPs[p.ID] || neutrons || monitors {
			continue
		}
		used := append([]string{p.DeviceID}, p.SecurityGroups...)
		for _, ip := range p.FixedIPs {
			used = append(used, ip.SubnetID)
		}
		for _, id := range used {
			users[id] = append(users[id], strings.TrimSpace(p.Name+" ("+p.ID+")"))
		}
	}
	return users
}

func (k *portKind) noteAdditions(l *loss, p *port) {
	var pairs, addresses, tags []string
	_, others := splitPairs(p, k.allowedOn[p.ID])
	for _, pair := range others {
		pairs = append(pairs, pair.IPAddress)
	}
	own := p.fixedIP(k.spec)
	for _, ip := range p.FixedIPs {
		if ip != own && ip.SubnetID == own.SubnetID { // Neutron itself adds one of the other family
			addresses = append(addresses, ip.IPAddress)
		}
	}
	for _, tag := range p.Tags {
		if !strings.HasPrefix(tag, ownPrefix) {
			tags = append(tags, tag)
		}
	}
	l.loses("allowed address pairs", pairs)
	l.loses("fixed addresses", addresses)
	l.loses("tags", tags)
}
