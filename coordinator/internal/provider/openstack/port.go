package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// port has the port security field, which gophercloud's type lacks.
type port struct {
	ID             string              `json:"id"`
	Name           string              `json:"name"`
	Description    string              `json:"description"`
	NetworkID      string              `json:"network_id"`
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
func (s *survey) fixedIP(p *port) ports.IP {
	for _, ip := range p.FixedIPs {
		address := parseAddress(ip.IPAddress)
		if slices.ContainsFunc(s.spec.Networks, func(n cluster.Network) bool { return n.CIDR.Contains(address) }) {
			return ip
		}
	}
	if len(p.FixedIPs) > 0 {
		return p.FixedIPs[0]
	}
	return ports.IP{}
}

func (s *survey) havePorts() {
	for p, o := range s.ports.owned() {
		s.portRows[p.ID] = p
		ip := s.fixedIP(p)
		o.address = parseAddress(ip.IPAddress)
		o.Fields = []plan.Field{
			field("name", p.Name), field("network", p.NetworkID), field("subnet", ip.SubnetID), field("address", addressText(o.address)),
			field("portSecurity", strconv.FormatBool(enabled(p.PortSecurity))),
			field("enabled", strconv.FormatBool(p.Up)), field("device", p.DeviceID),
		}
		o.holds = append([]string{p.NetworkID, ip.SubnetID}, p.SecurityGroups...)
		o.inUse, o.cost = p.DeviceID != "", usage{quotaPorts: 1}
		if o.Kind == kindInterface {
			s.haveInterface(p, o)
			continue
		}
		o.remove = func(ctx context.Context) error {
			if err := s.detachPort(ctx, p.DeviceID, p.ID); err != nil {
				return err
			}
			return s.ports.remove(ctx, p.ID)
		}
	}
}

// runsPods reports whether a role's nodes are on the pod network.
func runsPods(role *cluster.Role) bool {
	hostType, _ := role.HostTypes()
	return role.Kind == setting.Worker || slices.Contains([]string{"master", "node", "cns"}, hostType)
}

// portSpec describes a port to make.
type portSpec struct {
	name    string
	on      segment
	address netip.Addr
	groups  []ref
	// dropped has the ids of the existing groups that earlier specs named.
	dropped []string
	owner   string
}

// wantPorts returns a node's ports in the order of its interfaces, and apart from them those that only hold an address.
func (s *survey) wantPorts(node cluster.Node, groups []ref, l *layout) (refs []ref, unattached []plan.Key) {
	dropped := s.groupIDs(s.cluster.Dropped[node.Role.Name].SecurityGroups)
	for _, n := range s.spec.NetworksOf(node.Role) {
		spec := portSpec{name: node.Name + "-" + n.Name, on: l.segments[n.Name], address: node.FixedIP(n.Name), groups: groups, dropped: dropped}
		if made := s.wantPort(keyOf(kindPort, node.Name, n.Name), spec); n.Unattached {
			unattached = append(unattached, made.key)
		} else {
			refs = append(refs, made)
		}
	}
	if s.cloud.Flannel != nil && runsPods(node.Role) {
		refs = append(refs, s.wantPort(keyOf(kindPort, node.Name, flannelData), portSpec{name: node.Name + "-data", on: l.segments[flannelData]}))
	}
	return refs, unattached
}

func (s *survey) wantPort(key plan.Key, spec portSpec) ref {
	w := s.want(key, field("name", spec.name), fixed(refField("network", spec.on.network)), field("enabled", "true"))
	w.cost = usage{quotaPorts: 1}
	if spec.on.subnet != (ref{}) {
		w.Fields = append(w.Fields, fixed(refField("subnet", spec.on.subnet)))
	}
	if spec.address.IsValid() {
		w.Fields = append(w.Fields, field("address", spec.address.String()))
		w.chosen, s.chosen[spot{s.resolve(spec.on.network), spec.address}] = true, w
	}
	if len(spec.groups) == 0 {
		spec.groups = s.defaultGroup()
	}
	guarded := !spec.on.unguarded && len(spec.groups) > 0
	var managed portGroups
	if guarded {
		managed = portGroups{wanted: spec.groups, dropped: spec.dropped}
		w.Fields = append(w.Fields, refField("securityGroups", spec.groups...), field("portSecurity", "true"))
	} else if spec.on.name == flannelData {
		w.Fields = append(w.Fields, field("portSecurity", "false"))
	}
	s.compareGroups(key, managed)
	settings := func() (groups *[]string, ips any) {
		if guarded {
			groups = new(s.resolveAll(spec.groups))
		} else if spec.on.name == flannelData {
			groups = &[]string{}
		}
		if ip := (ports.IP{SubnetID: s.resolve(spec.on.subnet), IPAddress: addressText(spec.address)}); ip != (ports.IP{}) {
			ips = []ports.IP{ip}
		}
		return groups, ips
	}
	w.create = func(ctx context.Context) (string, error) {
		options := ports.CreateOpts{Name: spec.name, Description: s.mark.of(key), NetworkID: s.resolve(spec.on.network), DeviceOwner: spec.owner}
		options.SecurityGroups, options.FixedIPs = settings()
		made, id, err := s.createPortOn(ctx, key, options, spec.on)
		if err != nil {
			return "", err
		}
		return id, cmp.Or(s.notePort(key, made, spec.on), s.recordGroups(ctx, made, managed))
	}
	w.update = func(ctx context.Context, id string) error {
		updated, err := s.mendPort(ctx, id, spec, managed)
		if err != nil {
			return err
		}
		return s.notePort(key, updated, spec.on)
	}
	return ref{key: key}
}

func (s *survey) createPort(ctx context.Context, key plan.Key, options ports.CreateOpts) (*port, string, error) {
	return s.ports.create(ctx, key, func() (*port, error) {
		made := new(port)
		return made, ports.Create(ctx, s.neutron, options).ExtractInto(made)
	})
}

func (s *survey) notePort(key plan.Key, p *port, on segment) error {
	address := parseAddress(s.fixedIP(p).IPAddress)
	s.note(key, facts{address: address})
	if address.IsValid() && !on.cidr.Contains(address) {
		return fmt.Errorf("it was given %s, which is outside %s: correct the cidr of network %s", address, on.cidr, on.name)
	}
	return nil
}

// spot is an address on a Neutron network.
type spot struct {
	network string
	address netip.Addr
}

// findTakenAddresses names the port that has a chosen address and will keep it, if the project can see one.
func (s *survey) findTakenAddresses() {
	for _, p := range s.ports.rows {
		key, ours := s.mark.read(p.Description)
		if holder := s.wants[key]; ours && (holder == nil || holder.chosen) {
			continue
		}
		for _, ip := range p.FixedIPs {
			if w := s.chosen[spot{p.NetworkID, parseAddress(ip.IPAddress)}]; w != nil {
				w.obstacle = fmt.Errorf("cannot use %s for %s: port %s has it: choose another address", ip.IPAddress, w.Key, strings.TrimSpace(p.ID+" "+p.Name))
			}
		}
	}
}
