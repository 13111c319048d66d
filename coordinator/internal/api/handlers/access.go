package handlers

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/pkg/client"
)

// checkNotOwn keeps an admin from ending the credential of this very call, whose answer would then be lost.
func checkNotOwn(ctx context.Context, name string) error {
	if c := callerOf(ctx); c.way == byCredential && c.id == name {
		err := errors.New("that is the credential in use: have another admin do this, or do it on the coordinator's machine")
		return api.WithKind(client.ErrConflict, err)
	}
	return nil
}

func (d *Daemon) addAccess(ctx context.Context, in api.AccessRequest) (api.Grant, error) {
	if err := checkNotOwn(ctx, in.Name); err != nil {
		return api.Grant{}, err
	}
	grant, err := d.Access.Add(ctx, in)
	return grant, d.audit(ctx, err, "", "gave %s the role %s, until %s", in.Name, in.Role, grant.Expires.Format(time.DateTime+" MST"))
}

func (d *Daemon) revokeAccess(ctx context.Context, in api.AccessName) (api.Message, error) {
	if err := checkNotOwn(ctx, in.Name); err != nil {
		return api.Message{}, err
	}
	outcome, err := d.Access.Revoke(in.Name)
	return api.Message{Message: outcome}, d.audit(ctx, err, "", "revoked the credential of %s", in.Name)
}

func (d *Daemon) confirmAccess(ctx context.Context, in api.AccessName) (api.Message, error) {
	outcome, err := d.Access.Confirm(in.Name)
	return api.Message{Message: outcome}, d.audit(ctx, err, "", "confirmed the credential of %s", in.Name)
}

// refreshAccess is on no record, or a reader could push out what operators did.
func (d *Daemon) refreshAccess(ctx context.Context, _ api.None) (api.Grant, error) {
	c := callerOf(ctx)
	if c.way != byCredential {
		return api.Grant{}, api.WithKind(client.ErrInvalid, errors.New("there is no context file to refresh: pass --context"))
	}
	return d.Access.Refresh(ctx, c.id)
}
