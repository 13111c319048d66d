package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/retry"
)

// Octavia takes one change to a load balancer at a time, and carries it out after it has answered. The state ACTIVE is no proof that it has:
// the OVN driver also sets that whenever a monitor has news.

// watch returns a provisioning status once busy is false for it. read gives "" for a resource that is gone.
func (k *balancerKind) watch(ctx context.Context, read func() (string, error), busy func(status string) bool) (string, error) {
	for start := time.Now(); ; {
		status, err := read()
		if err != nil || status == "" || status == "DELETED" {
			return gone, err
		}
		if !busy(status) {
			return status, nil
		}
		if err := retry.Sleep(ctx, pollPause(k.options.Poll/2, start), nil); err != nil {
			return "", err
		}
	}
}

func isPending(status string) bool { return strings.HasPrefix(status, "PENDING_") }

// mayYetGo is for a resource whose deletion has been accepted.
func mayYetGo(status string) bool { return status != "ERROR" }

func (k *balancerKind) statusOf(ctx context.Context, id string) func() (string, error) {
	return func() (string, error) {
		b, err := k.table.fetch(ctx, id)
		return cmp.Or(b, &loadbalancers.LoadBalancer{}).ProvisioningStatus, err
	}
}

// settle returns the provisioning status once no change is pending.
func (k *balancerKind) settle(ctx context.Context, id string) (string, error) {
	return k.watch(ctx, k.statusOf(ctx, id), isPending)
}

// turns has the changes to each load balancer made one at a time.
type turns struct{ byID sync.Map }

// take returns what gives the turn back.
func (t *turns) take(ctx context.Context, id string) (release func(), err error) {
	found, _ := t.byID.LoadOrStore(id, semaphore.NewWeighted(1))
	turn := found.(*semaphore.Weighted)
	if turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { turn.Release(1) }, nil
}

// change makes a change when the load balancer is ready for one, and waits for it to take effect.
func (k *balancerKind) change(ctx context.Context, id string, change func() error) error {
	release, err := k.turns.take(ctx, id)
	if err != nil {
		return err
	}
	defer release()
	const attempts = 5
	backoff := retry.Backoff{First: k.options.Pause, Max: 32 * k.options.Pause}
	for attempt := 1; ; attempt++ {
		status, err := k.settle(ctx, id)
		if err != nil {
			return err
		}
		err = change()
		if err == nil {
			return k.await(ctx, id)
		}
		// Someone else, such as a cloud controller, may have made a change since the look.
		overtaken := status == "ACTIVE" && session.Is(err, http.StatusConflict) && strings.Contains(err.Error(), "immutable")
		if !overtaken || attempt == attempts {
			return explainRole(err)
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

func (k *balancerKind) await(ctx context.Context, id string) error {
	status, err := k.settle(ctx, id)
	if status == "ERROR" {
		return fmt.Errorf("load balancer %s went to ERROR, and Octavia tells only the cloud's administrator why", id)
	}
	return err
}

func (k *balancerKind) remove(ctx context.Context, id string) error {
	return k.change(ctx, id, func() error {
		if record := k.beforeDeletion[id]; record != nil {
			if err := record(ctx); err != nil {
				return err
			}
		}
		return k.deleteWhole(ctx, id)
	})
}

// deleteWhole tries again after an ERROR, in which two deletions can leave a load balancer: one from before a kill, and this one.
func (k *balancerKind) deleteWhole(ctx context.Context, id string) error {
	const attempts = 3
	backoff := retry.Backoff{First: 4 * k.options.Pause, Max: 32 * k.options.Pause}
	for attempt := 1; ; attempt++ {
		err := k.conn.RetryOnConflict(ctx, func() error {
			return session.IgnoreGone(loadbalancers.Delete(ctx, k.octavia.client, id, loadbalancers.DeleteOpts{Cascade: true}).Err)
		})
		if err != nil {
			return err
		}
		status, err := k.watch(ctx, k.statusOf(ctx, id), mayYetGo)
		if err != nil || status == gone || attempt == attempts {
			return err // change tells of the ERROR
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

// monitored makes a member or a monitor. The OVN driver makes a subnet's port for monitors when it first needs one, with no lock.
// Two load balancers that do so at once make two, and then no further member of the subnet gets traffic. So these go one at a time.
func (k *balancerKind) monitored(ctx context.Context, b *balancer, create func() (string, error)) (id string, err error) {
	d := k.surveyedDriver(b)
	if d.name == "" && len(k.all) > 1 {
		d, err = k.currentDriver(ctx, b)
		if err != nil {
			return "", err
		}
	}
	if d.name != cluster.DriverOVN {
		return create()
	}
	release, err := k.turns.take(ctx, d.name)
	if err != nil {
		return "", err
	}
	defer release()
	return create()
}

// createPart makes a listener, pool, monitor or member.
func createPart[T any](ctx context.Context, k *balancerKind, t *table[T], key plan.Key, balancer ref, post func() (*T, error)) (id string, err error) {
	err = k.change(ctx, k.found.resolve(balancer), func() error {
		id, err = t.createID(ctx, key, post)
		return err
	})
	return id, err
}
