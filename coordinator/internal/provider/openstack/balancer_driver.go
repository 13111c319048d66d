package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

const (
	// These tags on a load balancer record what its driver has answered with 501, so that no later plan asks for it again.
	noMonitorsTag = ownPrefix + "no-monitors"
	noTimeoutsTag = ownPrefix + "no-timeouts"
)

// driver is what a load balancer's provider driver can do.
type driver struct {
	name string
	tags []string
}

func (d driver) filters() bool { return d.name != cluster.DriverOVN }

func (d driver) hasMonitors() bool { return !slices.Contains(d.tags, noMonitorsTag) }

func (d driver) hasTimeouts() bool {
	return d.name != cluster.DriverOVN && !slices.Contains(d.tags, noTimeoutsTag)
}

// surveyedDriver is that of the load balancer that exists. Before there is one, Octavia does not say which is its default.
func (k *balancerKind) surveyedDriver(b *balancer) driver {
	if row := k.table.own[k.found.id(b.key)]; row != nil && (b.Provider == "" || b.Provider == row.Provider) {
		return driver{row.Provider, row.Tags}
	}
	return driver{name: b.Provider}
}

// currentDriver asks the load balancer, which may have been made since the survey.
func (k *balancerKind) currentDriver(ctx context.Context, b *balancer) (driver, error) {
	row, err := k.table.fetch(ctx, k.found.id(b.key))
	if err != nil || row == nil {
		return driver{}, cmp.Or(err, errVanished)
	}
	return driver{row.Provider, row.Tags}, nil
}

// tag keeps the tags of others.
func (k *balancerKind) tag(ctx context.Context, b *balancer, tag string) error {
	id := k.found.id(b.key)
	return k.change(ctx, id, func() error {
		return k.conn.RetryOnConflict(ctx, func() error {
			current, err := k.table.get(ctx, id)
			if err != nil || current == nil || slices.Contains(current.Tags, tag) {
				return err
			}
			return loadbalancers.Update(ctx, k.octavia.client, id, loadbalancers.UpdateOpts{Tags: new(append(current.Tags, tag))}).Err
		})
	})
}

// explainRole adds the usual cause to a refusal by Octavia's policy. A full quota gets a 403 too.
func explainRole(err error) error {
	if !session.Is(err, http.StatusForbidden) || strings.Contains(strings.ToLower(err.Error()), "quota") {
		return err
	}
	return fmt.Errorf("%w: Octavia may want the role load-balancer_member, as it does by default up to 2024.1; "+
		"ask the cloud's administrator for it, and make any application credential anew", err)
}

// check refuses a driver that Octavia lacks, before the load balancer that it would replace is deleted.
func (k *balancerKind) check(ctx context.Context, changes []plan.Change, _ usage) error {
	named := slices.DeleteFunc(slices.Clone(k.all), func(b *balancer) bool {
		isMade := func(c plan.Change) bool {
			return c.Key == b.key && (c.Action == plan.Create || c.Action == plan.Replace)
		}
		return b.Provider == "" || !slices.ContainsFunc(changes, isMade)
	})
	if len(named) == 0 {
		return nil
	}
	var drivers []string
	problems := []error{k.octavia.consult(ctx, "Octavia's drivers", func() error {
		rows, err := collection[struct{ Name string }](k.octavia.client, "lbaas/providers").List(ctx, nil)
		for _, row := range rows {
			drivers = append(drivers, row.Name)
		}
		return err
	})}
	for _, b := range named {
		if len(drivers) > 0 && !slices.Contains(drivers, b.Provider) {
			problems = append(problems, fmt.Errorf("cannot use %q as %s.provider: choose from %q", b.Provider, b.Key, drivers))
		}
	}
	return errors.Join(problems...)
}
