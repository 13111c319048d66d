package openstack

import (
	"cmp"
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
)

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
func (s *survey) mendPort(ctx context.Context, id string, spec portSpec, g portGroups) (*port, error) {
	guarded, updated := len(g.wanted) > 0, new(port)
	// A group is recorded before it is added, so that a kill cannot leave it looking like someone else's.
	if err := s.tagPort(ctx, s.portRows[id], g.tags()...); err != nil {
		return nil, err
	}
	err := s.conn.Insist(ctx, func() error {
		current, err := s.ports.get(ctx, id)
		if err != nil || current == nil {
			return cmp.Or(err, errVanished)
		}
		update := portUpdate{Name: spec.name, Up: true, Revision: current.Revision}
		if guarded {
			_, others := s.splitGroups(current, g)
			update.SecurityGroups = new(append(s.resolveAll(g.wanted), others...))
		} else if spec.on.name == flannelData {
			update.SecurityGroups = &[]string{}
		}
		// Many clouds let only a network's owner name this field, so it is sent only to change it.
		if update.SecurityGroups != nil && enabled(current.PortSecurity) != guarded {
			update.PortSecurity = &guarded
		}
		if old := s.fixedIP(current); spec.address.IsValid() && spec.address != parseAddress(old.IPAddress) {
			others := slices.DeleteFunc(slices.Clone(current.FixedIPs), func(ip ports.IP) bool {
				return ip == old || parseAddress(ip.IPAddress) == spec.address
			})
			update.FixedIPs = append([]ports.IP{{SubnetID: s.resolve(spec.on.subnet), IPAddress: spec.address.String()}}, others...)
		}
		return ports.Update(ctx, s.neutron, id, update).ExtractInto(updated)
	})
	if err != nil {
		return nil, err
	}
	return updated, s.recordGroups(ctx, updated, g)
}
