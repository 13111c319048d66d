package openstack

import (
	"context"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
)

// muster speaks Nova's base version, 2.1, which every cloud has. These features alone need a later one.
const (
	softPolicyVersion     = "2.15"
	bootVolumeTypeVersion = "2.67"
)

// microversionFor returns the later version that a resource's creation needs, and the key that calls for it.
func microversionFor(kind string, role *cluster.Role) (version, reason string) {
	switch {
	case kind == kindServerGroup && strings.HasPrefix(role.ServerGroup.Policy, "soft-"):
		return softPolicyVersion, "a soft serverGroup.policy"
	case kind == plan.Server && role.BootVolume.Size > 0 && role.BootVolume.Type != "":
		return bootVolumeTypeVersion, "bootVolume.type"
	}
	return "", ""
}

func atVersion(client *gophercloud.ServiceClient, version string) *gophercloud.ServiceClient {
	versioned := *client
	versioned.Microversion = version
	return &versioned
}

func (s *survey) haveServerGroups() {
	for g, o := range s.serverGroups.owned() {
		o.Fields = []plan.Field{field("policy", strings.Join(g.Policies, ","))}
		o.inUse, o.cost = len(g.Members) > 0, usage{quotaServerGroups: 1}
	}
}

func (s *survey) serverGroupOf(role *cluster.Role) (ref, error) {
	switch group := role.ServerGroup; {
	case group.Name != "":
		found, err := s.serverGroups.lookUp(group.Name, nil)
		if err != nil {
			return ref{}, err
		}
		return ref{id: found.ID}, nil
	case group.Policy == "":
		return ref{}, nil
	}
	key := keyOf(kindServerGroup, role.Name)
	w := s.want(key, fixed(field("policy", role.ServerGroup.Policy)))
	w.cost, w.role = usage{quotaServerGroups: 1}, role
	w.create = func(ctx context.Context) (string, error) {
		version, _ := microversionFor(kindServerGroup, role)
		options := servergroups.CreateOpts{Name: s.mark.of(key), Policies: []string{role.ServerGroup.Policy}}
		return s.serverGroups.createID(ctx, key, func() (*servergroups.ServerGroup, error) {
			return servergroups.Create(ctx, atVersion(s.nova, version), options).Extract()
		})
	}
	return ref{key: key}, nil
}

func (s *survey) membersOfGroup(group ref) []string {
	for _, g := range s.serverGroups.rows {
		if g.ID == s.resolve(group) {
			return g.Members
		}
	}
	return nil
}
