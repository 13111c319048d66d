package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/retry"
)

// doubtPauses is how many of the options' Pause a call that may have failed is given to show its effect.
const doubtPauses = 20

// machine makes the calls that change a server's state. Nova takes each only while no other is under way.
type machine struct {
	conn    *session.Conn
	nova    *gophercloud.ServiceClient
	id      string
	options Options
}

func (c *cloud) Act(ctx context.Context, serverID string, action provider.Action) error {
	return c.withNova(ctx, func(conn *session.Conn, nova *gophercloud.ServiceClient) error {
		m := machine{conn, nova, serverID, c.options}
		switch action {
		case provider.Reset:
			return m.reboot(ctx, servers.HardReboot)
		case provider.Restart:
			return m.reboot(ctx, servers.SoftReboot)
		case provider.Stop:
			return m.stop(ctx)
		case provider.Start:
			return m.start(ctx)
		case provider.ConfirmResize:
			return m.confirm(ctx)
		case provider.RevertResize:
			return m.revertOwn(ctx)
		}
		return errors.ErrUnsupported
	})
}

func (m machine) get(ctx context.Context) (*servers.Server, error) {
	return session.Fetch(ctx, m.conn, func() (*servers.Server, error) { return servers.Get(ctx, m.nova, m.id).Extract() })
}

func (m machine) await(ctx context.Context, done func(*servers.Server) bool) (*servers.Server, error) {
	for began := time.Now(); ; {
		v, err := m.get(ctx)
		if err != nil || done(v) {
			return v, err
		}
		if err := retry.Sleep(ctx, pollPause(m.options.Poll, began), nil); err != nil {
			return nil, err
		}
	}
}

func isIdle(v *servers.Server) bool {
	return v.Status == serverError || (v.TaskState == "" && v.Status != serverBuilding)
}

// order makes a call if the server needs it, and returns the server once Nova has finished.
func (m machine) order(ctx context.Context, needs func(*servers.Server) bool, call func(*servers.Server) error) (*servers.Server, error) {
	err := m.conn.RetryOnConflict(ctx, func() error {
		v, err := m.await(ctx, isIdle)
		if err != nil || !needs(v) {
			return err
		}
		err = call(v)
		if session.Transient(err) && !session.Is(err, http.StatusTooManyRequests) {
			// If it landed after a second call had finished, it would restart or wipe a node that is back in service.
			until := time.Now().Add(doubtPauses * m.options.Pause)
			_, _ = m.await(ctx, func(v *servers.Server) bool { return !isIdle(v) || !needs(v) || time.Now().After(until) }) // the next try looks again
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return m.await(ctx, isIdle)
}

func hasStatus(status string) func(*servers.Server) bool {
	return func(v *servers.Server) bool { return v.Status == status }
}

// unexpected tells of a server that a call has left in another state than it should.
func unexpected(v *servers.Server) error {
	if v.Status == serverError {
		return fmt.Errorf("it is in ERROR: %s", factsOf(v).fault)
	}
	return fmt.Errorf("it is %s: openstack server event list %s may say why", v.Status, v.ID)
}

func (m machine) reboot(ctx context.Context, how servers.RebootMethod) error {
	return m.conn.Write(ctx, func() error { return servers.Reboot(ctx, m.nova, m.id, servers.RebootOpts{Type: how}).ExtractErr() })
}

func (m machine) stop(ctx context.Context) error {
	runs := func(v *servers.Server) bool { return factsOf(v).state != provider.Stopped }
	v, err := m.order(ctx, runs, func(*servers.Server) error { return servers.Stop(ctx, m.nova, m.id).Err })
	if err == nil && runs(v) {
		return unexpected(v)
	}
	return err
}

func (m machine) start(ctx context.Context) error {
	v, err := m.order(ctx, hasStatus(serverOff), func(*servers.Server) error { return servers.Start(ctx, m.nova, m.id).Err })
	if err == nil && factsOf(v).state != provider.Active {
		return unexpected(v)
	}
	return err
}

func (m machine) confirm(ctx context.Context) error {
	v, err := m.order(ctx, hasStatus(serverResized), func(*servers.Server) error {
		err := servers.ConfirmResize(ctx, m.nova, m.id).Err
		// A confirmation has no task state, and Nova answers 400 while an earlier one is at work.
		if session.Is(err, http.StatusBadRequest) {
			return nil
		}
		return err
	})
	if err == nil && v.Status == serverResized {
		v, err = m.await(ctx, func(v *servers.Server) bool { return v.Status != serverResized })
	}
	if err == nil && v.Status == serverError {
		return unexpected(v)
	}
	return err
}

func (m machine) revert(ctx context.Context) (*servers.Server, error) {
	v, err := m.order(ctx, hasStatus(serverResized), func(*servers.Server) error { return servers.RevertResize(ctx, m.nova, m.id).Err })
	if err == nil && (v.Status == serverResized || v.Status == serverError) {
		return nil, unexpected(v)
	}
	return v, err
}

// revertOwn is revert for a resize that muster has made, and tells when that is no longer open.
func (m machine) revertOwn(ctx context.Context) error {
	v, err := m.revert(ctx)
	if err != nil {
		return err
	}
	if id, _, _ := strings.Cut(v.Metadata[flavorItem], " "); id == idIn(v.Flavor) {
		return errors.New("it has been confirmed meanwhile, as some clouds do after a time: to go back, run muster rollout undo")
	}
	return nil
}
