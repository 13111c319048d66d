package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/quotas"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

// quota is a limit on the project.
type quota struct {
	// name is the one in messages.
	name    string
	service session.Service
	// limit and used are the keys in the service's answer. Where that does not say how much is used, counted does.
	limit, used string
	counted     int
}

func neutronQuota(name, key string) quota { return quota{name, session.Neutron, key, key + " used", 0} }

// usage has an amount for each quota.
type usage map[quota]int

// microversion is a version of Nova's API, with the key of the cluster file that calls for it.
// muster otherwise speaks the base version, 2.1, which every cloud has.
type microversion struct{ number, reason string }

func (s *survey) Check(ctx context.Context, changes []plan.Change) error {
	ctx, cancel := withDeadline(ctx, surveyTimeout)
	defer cancel()
	// What an unrelated deletion frees is not counted: it may come after the creation.
	needed, versions := usage{}, map[string]string{}
	var problems []error
	for _, change := range changes {
		// A destroy goes as far as it can.
		if o := s.found.object(change.ID); o != nil && change.Action != plan.Update && o.obstacle != nil && !s.request.Destroy {
			problems = append(problems, fmt.Errorf("cannot %s %s: %w", change.Action, change.Key, o.obstacle))
		}
		w := s.wanted.byKey[change.Key]
		if w == nil || change.Action == plan.Delete {
			continue
		}
		for quota, amount := range w.cost {
			switch change.Action {
			case plan.Replace:
				amount -= s.found.kept[change.Key].cost[quota]
			case plan.Update:
				amount = max(0, amount-s.found.kept[change.Key].cost[quota])
			default:
			}
			needed[quota] += amount
		}
		switch change.Means {
		case plan.Resize:
			problems = append(problems, w.resizeObstacle)
		case plan.Rebuild:
			versions[rebuildVersion.number] = rebuildVersion.reason
		}
		if change.Action == plan.Update {
			continue
		}
		problems = append(problems, w.obstacle)
		if w.version.number != "" {
			versions[w.version.number] = w.version.reason
		}
	}
	for _, k := range each[checker](s.kinds) {
		problems = append(problems, k.check(ctx, changes, needed))
	}
	maps.DeleteFunc(needed, func(_ quota, amount int) bool { return amount <= 0 })
	return report(ctx, append(problems, s.checkVersions(ctx, versions), s.checkQuotas(ctx, needed))...)
}

func (s *survey) checkVersions(ctx context.Context, wanted map[string]string) error {
	if len(wanted) == 0 {
		return nil
	}
	endpoint, err := utils.BaseVersionedEndpoint(s.nova.client.Endpoint)
	if err != nil {
		return err
	}
	nova := *s.nova.client
	nova.Endpoint = endpoint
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

// checkQuotas asks only the services of which the plan needs more.
func (s *survey) checkQuotas(ctx context.Context, needed usage) error {
	all := slices.SortedFunc(maps.Keys(needed), func(a, b quota) int { return cmp.Compare(a.name, b.name) })
	problems := make([]error, len(all))
	var checks []loader
	for _, v := range []*service{s.nova, s.neutron, s.cinder, s.octavia} {
		if v.client == nil || !slices.ContainsFunc(all, func(q quota) bool { return q.service == v.name }) {
			continue
		}
		checks = append(checks, func(ctx context.Context) error {
			return v.consult(ctx, string(v.name)+"'s quotas", func() error {
				numbers, err := v.quotas(ctx)
				for i, q := range all {
					if q.service == v.name {
						problems[i] = q.fit(needed[q], numbers)
					}
				}
				return err
			})
		})
	}
	err := together(ctx, checks...)
	return errors.Join(err, errors.Join(problems...))
}

// fit takes a limit that is negative, or not given, for none.
func (q quota) fit(needed int, numbers map[string]any) error {
	limit, known := numbers[q.limit].(float64)
	used, _ := numbers[q.used].(float64)
	used += float64(q.counted)
	// Under unified limits, Nova reports 0 for a limit that is not registered under the name that its answer has.
	unlimited := !known || limit < 0 || (limit == 0 && q.service == session.Nova)
	if short := int(used-limit) + needed; short > 0 && !unlimited {
		return fmt.Errorf("cannot fit the quota of %s, which is short by %d: the plan needs %d more, and %.0f of %.0f are in use",
			q.name, short, needed, used, limit)
	}
	return nil
}

// quotas returns the service's numbers by key. gophercloud's types would show a quota that is not set as a limit of 0.
func (v *service) quotas(ctx context.Context) (map[string]any, error) {
	switch {
	case v.name == session.Octavia:
		found, err := collection[map[string]any](v.client, "lbaas/quotas").Get(ctx, v.conn.Project)
		return *cmp.Or(found, new(map[string]any)), err
	case v.name != session.Neutron:
		var answer struct {
			Limits struct{ Absolute map[string]any }
		}
		err := limits.Get(ctx, v.client, nil).ExtractInto(&answer) // Cinder answers as Nova does
		return answer.Limits.Absolute, err
	case !v.extensions["quota_details"]:
		return nil, nil
	}
	var details struct{ Quota map[string]quotas.QuotaDetail }
	err := quotas.GetDetail(ctx, v.client, v.conn.Project).ExtractInto(&details)
	numbers := map[string]any{}
	for key, q := range details.Quota {
		numbers[key], numbers[key+" used"] = float64(q.Limit), float64(q.Used+q.Reserved)
	}
	return numbers, err
}
