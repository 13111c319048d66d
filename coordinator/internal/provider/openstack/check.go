package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	volumelimits "github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/quotas"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

// The quotas, by their names in messages.
const (
	quotaServers      = "servers"
	quotaCores        = "cores"
	quotaRAM          = "RAM (MB)"
	quotaServerGroups = "server groups"
	quotaMembers      = "members of server group "
	quotaBalancers    = "load balancers"
	quotaNetworks     = "networks"
	quotaSubnets      = "subnets"
	quotaRouters      = "routers"
	quotaPorts        = "ports"
	quotaTrunks       = "trunks"
	quotaFloatingIPs  = "floating IPs"
	quotaGroups       = "security groups"
	quotaRules        = "security group rules"
	quotaVolumes      = "volumes"
	quotaGigabytes    = "volume space (GB)"
)

// usage has an amount for each quota.
type usage map[string]int

// allowance is a quota. A negative limit means none.
type allowance struct{ limit, used int }

func (s *survey) Check(ctx context.Context, changes []plan.Change) error {
	ctx, cancel := withDeadline(ctx, surveyTimeout)
	defer cancel()
	// What an unrelated deletion frees is not counted: it may come after the creation.
	needed, zones, versions := usage{}, map[roleZone]bool{}, map[string]string{}
	groupSizes := usage{}
	problems := slices.Clone(s.refusals)
	for _, change := range changes {
		// A destroy goes as far as it can.
		if o := s.object(change.ID); o != nil && change.Action != plan.Update && o.obstacle != nil && !s.cluster.Destroy {
			problems = append(problems, fmt.Errorf("cannot %s %s: %w", change.Action, change.Key, o.obstacle))
		}
		w := s.wants[change.Key]
		if w == nil || change.Action == plan.Delete {
			continue
		}
		for quota, amount := range w.cost {
			switch change.Action {
			case plan.Replace:
				amount -= s.kept[change.Key].cost[quota]
			case plan.Update:
				amount = max(0, amount-s.kept[change.Key].cost[quota])
			default:
			}
			needed[quota] += amount
		}
		if change.Action == plan.Update {
			continue
		}
		problems = append(problems, w.obstacle)
		if members := s.membersOfGroup(w.group); w.group != (ref{}) && !slices.Contains(members, change.ID) {
			quota := quotaMembers + cmp.Or(w.role.ServerGroup.Name, w.role.Name)
			needed[quota]++
			groupSizes[quota] = len(members)
		}
		if w.zone != "" {
			zones[roleZone{w.role, w.zone}] = true
		}
		if w.role != nil {
			if version, reason := microversionFor(w.Kind, w.role); version != "" {
				versions[version] = reason
			}
		}
	}
	maps.DeleteFunc(needed, func(_ string, amount int) bool { return amount <= 0 })
	problems = append(problems, s.checkTrunks(changes), s.checkZones(ctx, zones),
		s.checkVersions(ctx, versions), s.checkQuotas(ctx, needed, groupSizes))
	return s.report(ctx, problems...)
}

// consult reads something that only serves a check, and that a cloud may keep from its members.
func (s *survey) consult(ctx context.Context, what string, read func() error) error {
	if err := s.conn.Read(ctx, read); err != nil && !session.Is(err, http.StatusForbidden, http.StatusNotFound) {
		return fmt.Errorf("cannot read %s: %w", what, err)
	}
	return nil
}

type roleZone struct {
	role *cluster.Role
	zone string
}

func (s *survey) checkZones(ctx context.Context, wanted map[roleZone]bool) error {
	if len(wanted) == 0 {
		return nil
	}
	var problems []error
	err := s.consult(ctx, "the availability zones", func() error {
		available, err := listZones(ctx, s.nova)
		if err != nil {
			return err
		}
		inOrder := func(a, b roleZone) int {
			return cmp.Or(cmp.Compare(a.role.Name, b.role.Name), cmp.Compare(a.zone, b.zone))
		}
		for _, use := range slices.SortedFunc(maps.Keys(wanted), inOrder) {
			if !slices.Contains(available, use.zone) {
				err := fmt.Errorf("cannot use availability zone %q: choose from %q", use.zone, available)
				problems = append(problems, s.atKey(use.role, "availabilityZone", err))
			}
		}
		return nil
	})
	return errors.Join(append(problems, err)...)
}

func (s *survey) checkVersions(ctx context.Context, wanted map[string]string) error {
	if len(wanted) == 0 {
		return nil
	}
	nova := *s.nova
	var err error
	if nova.Endpoint, err = utils.BaseVersionedEndpoint(nova.Endpoint); err != nil {
		return err
	}
	supported, err := utils.GetSupportedMicroversions(ctx, &nova)
	if err != nil {
		return nil //nolint:nilerr // some clouds hide their versions, and Nova then refuses the call itself
	}
	var problems []error
	for _, version := range slices.Sorted(maps.Keys(wanted)) {
		if ok, _ := supported.IsSupported(version); !ok {
			problems = append(problems, fmt.Errorf("cannot use %s: it needs Nova's API %s, and this cloud has %d.%d", wanted[version], version, supported.MaxMajor, supported.MaxMinor))
		}
	}
	return errors.Join(problems...)
}

func (s *survey) checkQuotas(ctx context.Context, needed, groupSizes usage) error {
	if len(needed) == 0 {
		return nil
	}
	var mu sync.Mutex
	all := map[string]allowance{}
	from := func(service session.Service, read func(context.Context) (map[string]allowance, error)) loader {
		return func(ctx context.Context) error {
			return s.consult(ctx, string(service)+"'s quotas", func() error {
				found, err := read(ctx)
				mu.Lock()
				defer mu.Unlock()
				maps.Copy(all, found)
				return err
			})
		}
	}
	loaders := []loader{from(session.Nova, s.novaQuotas), from(session.Neutron, s.neutronQuotas)}
	if needed[quotaVolumes]+needed[quotaGigabytes] > 0 {
		loaders = append(loaders, from(session.Cinder, s.cinderQuotas))
	}
	if needed[quotaBalancers] > 0 {
		loaders = append(loaders, from(session.Octavia, s.octaviaQuotas))
	}
	problems := []error{together(ctx, loaders...)}
	if each, known := all[quotaMembers]; known {
		for name, size := range groupSizes {
			all[name] = allowance{each.limit, size}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		quota, known := all[name]
		if short := quota.used + needed[name] - quota.limit; known && quota.limit >= 0 && short > 0 {
			problems = append(problems, fmt.Errorf("cannot fit the quota of %s, which is short by %d: the plan needs %d more, and %d of %d are in use",
				name, short, needed[name], quota.used, quota.limit))
		}
	}
	return errors.Join(problems...)
}

func (s *survey) novaQuotas(ctx context.Context) (map[string]allowance, error) {
	found, err := limits.Get(ctx, s.nova, nil).Extract()
	if err != nil {
		return nil, err
	}
	a := found.Absolute
	all := map[string]allowance{
		quotaServers:      {a.MaxTotalInstances, a.TotalInstancesUsed},
		quotaCores:        {a.MaxTotalCores, a.TotalCoresUsed},
		quotaRAM:          {a.MaxTotalRAMSize, a.TotalRAMUsed},
		quotaMembers:      {limit: a.MaxServerGroupMembers},
		quotaServerGroups: {a.MaxServerGroups, a.TotalServerGroupsUsed},
	}
	// Under unified limits, Nova reports 0 for a limit that is not registered under the name that this call knows.
	maps.DeleteFunc(all, func(_ string, quota allowance) bool { return quota.limit == 0 })
	return all, nil
}

func (s *survey) neutronQuotas(ctx context.Context) (map[string]allowance, error) {
	if !s.extensions["quota_details"] {
		return nil, nil
	}
	// A map, as gophercloud's type would show a quota that the cloud does not keep as a limit of 0.
	var found struct {
		Quota map[string]quotas.QuotaDetail `json:"quota"`
	}
	if err := quotas.GetDetail(ctx, s.neutron, s.conn.Project).ExtractInto(&found); err != nil {
		return nil, err
	}
	all := map[string]allowance{}
	for key, name := range map[string]string{
		"network": quotaNetworks, "subnet": quotaSubnets, "router": quotaRouters, "port": quotaPorts, "trunk": quotaTrunks,
		"floatingip": quotaFloatingIPs, "security_group": quotaGroups, "security_group_rule": quotaRules,
	} {
		if q, ok := found.Quota[key]; ok {
			all[name] = allowance{q.Limit, q.Used + q.Reserved}
		}
	}
	return all, nil
}

func (s *survey) cinderQuotas(ctx context.Context) (map[string]allowance, error) {
	if s.cinder == nil {
		return nil, nil
	}
	found, err := volumelimits.Get(ctx, s.cinder).Extract()
	if err != nil {
		return nil, err
	}
	a := found.Absolute
	return map[string]allowance{
		quotaVolumes:   {a.MaxTotalVolumes, a.TotalVolumesUsed},
		quotaGigabytes: {a.MaxTotalVolumeGigabytes, a.TotalGigabytesUsed},
	}, nil
}

func (s *survey) octaviaQuotas(ctx context.Context) (map[string]allowance, error) {
	// gophercloud's type would show a quota that is not set as a limit of 0.
	type quota struct {
		Balancers *int `json:"load_balancer"`
	}
	found, err := collection[quota](s.octavia, "lbaas/quotas").Get(ctx, s.conn.Project)
	if found == nil || found.Balancers == nil {
		return nil, err
	}
	return map[string]allowance{quotaBalancers: {*found.Balancers, len(s.balancers.rows)}}, nil
}
