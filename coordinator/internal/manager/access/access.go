// Package access keeps the credentials of remote users, and lets their calls in.
package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	maxCredentials = 1000
	minLifetime    = time.Second
	maxLifetime    = 366 * 24 * time.Hour
	// kept is how long the record of an expired credential stays, so that its holder is told just that.
	kept = 90 * 24 * time.Hour
)

var (
	validName = text.NewPattern(`^[A-Za-z0-9][\w.@+-]{0,62}$`)
	validKey  = text.NewPattern(`^[0-9a-f]{64}$`)
)

// Manager is safe for concurrent use.
type Manager struct {
	state *state.State
	// addresses returns those of each coordinator's API.
	addresses func(context.Context) ([]string, error)
	// calls are those under way. The state's lock guards them.
	calls map[*call]bool
}

// New returns a manager.
func New(s *state.State, addresses func(context.Context) ([]string, error)) *Manager {
	return &Manager{state: s, addresses: addresses, calls: map[*call]bool{}}
}

func describe(c store.Credential) api.Credential {
	described := api.Credential{Name: c.Name, Role: api.Role(c.Role), Expires: c.Expires, State: api.Active}
	switch {
	case c.Revoked:
		described.State = api.Revoked
	case !c.Live():
		described.State = api.Expired
	case c.Suspended:
		described.State = api.Suspended
	}
	return described
}

// List returns the credentials by name.
func (m *Manager) List() []api.Credential {
	all := []api.Credential{}
	for _, c := range state.Read(m.state, func(v *state.View) []store.Credential { return v.Access }) {
		all = append(all, describe(c))
	}
	return all
}

func check(r api.AccessRequest) error {
	switch lifetime := time.Duration(r.Lifetime); {
	case !validName.MatchString(r.Name):
		return fmt.Errorf("cannot use the name %.80q: give at most 63 letters, digits and any of . _ @ + -, with a letter or digit first", r.Name)
	case !slices.Contains(api.Roles, r.Role):
		return fmt.Errorf("there is no role %.80q: give reader, operator or admin", r.Role)
	case lifetime < minLifetime || lifetime > maxLifetime:
		return fmt.Errorf("a credential cannot last %s: give from 1s to %.0f days", lifetime, maxLifetime.Hours()/24)
	case !validKey.MatchString(r.Key):
		return errors.New("key must be a SHA-256 in hex")
	}
	return nil
}

// Add lets a key in.
func (m *Manager) Add(ctx context.Context, r api.AccessRequest) (api.Grant, error) {
	if err := check(r); err != nil {
		return api.Grant{}, api.WithKind(client.ErrInvalid, err)
	}
	return m.grant(ctx, r.Name, func(all []store.Credential) ([]store.Credential, error) {
		for _, c := range all {
			if c.Key == r.Key {
				return nil, errors.New("that key has been let in before: make a new one")
			} else if c.Name == r.Name && c.Live() && !r.Reissue {
				return nil, fmt.Errorf("%s has a credential already: pass --reissue, which ends that one, or choose another name", r.Name)
			}
		}
		all = slices.DeleteFunc(all, func(c store.Credential) bool { return c.Name == r.Name || time.Since(c.Expires) > kept })
		if len(all) >= maxCredentials {
			all = slices.DeleteFunc(all, func(c store.Credential) bool { return !c.Live() })
		}
		if len(all) >= maxCredentials {
			return nil, fmt.Errorf("there are %d credentials, the limit: revoke some", maxCredentials)
		}
		expires := time.Now().Add(time.Duration(r.Lifetime)).UTC().Truncate(time.Second)
		return append(all, store.Credential{Name: r.Name, Role: string(r.Role), Key: r.Key, Expires: expires}), nil
	})
}

// Refresh returns what a credential's context file should have now.
func (m *Manager) Refresh(ctx context.Context, name string) (api.Grant, error) {
	return m.grant(ctx, name, func(all []store.Credential) ([]store.Credential, error) { return all, nil })
}

// grant makes a change, and notes that a credential has been given the present root.
func (m *Manager) grant(ctx context.Context, name string, change func([]store.Credential) ([]store.Credential, error)) (g api.Grant, err error) {
	g.Addresses, err = m.addresses(ctx)
	if err != nil {
		return g, err
	}
	err = m.update(func(tx *state.Tx) (err error) {
		tx.Access, err = change(tx.Access)
		if err != nil {
			return api.WithKind(client.ErrConflict, err)
		}
		c, err := find(tx.Access, name)
		if err == nil {
			c.Root = tx.Secrets.RootID()
			g.Credential, g.RootCA = describe(*c), tx.Secrets.RootPEM()
		}
		return err
	})
	return g, err
}

// Revoke also ends the credential's calls.
func (m *Manager) Revoke(name string) (string, error) {
	return "The credential of " + name + " is revoked.", m.update(func(tx *state.Tx) error {
		c, err := find(tx.Access, name)
		if err == nil {
			c.Revoked = true
		}
		return err
	})
}

// Confirm lets in again a credential that has come out of a backup.
func (m *Manager) Confirm(name string) (string, error) {
	return "The credential of " + name + " is active.", m.update(func(tx *state.Tx) error {
		c, err := find(tx.Access, name)
		if err != nil {
			return err
		}
		if !c.Live() {
			return api.WithKind(client.ErrConflict, fmt.Errorf("the credential of %s is %s: run muster access add for a new one", name, describe(*c).State))
		}
		c.Suspended = false
		return nil
	})
}

// update lets change edit the credentials in place, and then ends the calls that they no longer allow.
func (m *Manager) update(change func(*state.Tx) error) error {
	return m.state.Update(func(tx *state.Tx) error {
		tx.Access = slices.Clone(tx.Access)
		if err := change(tx); err != nil {
			return err
		}
		slices.SortFunc(tx.Access, func(a, b store.Credential) int { return cmp.Compare(a.Name, b.Name) })
		tx.After(m.endDeniedCalls)
		return nil
	})
}

func find(all []store.Credential, name string) (*store.Credential, error) {
	at := slices.IndexFunc(all, func(c store.Credential) bool { return c.Name == name })
	if at < 0 {
		return nil, api.WithKind(client.ErrNotFound, fmt.Errorf("there is no credential %.80q: muster access list names them", name))
	}
	return &all[at], nil
}
