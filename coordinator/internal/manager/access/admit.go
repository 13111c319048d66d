package access

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// call is one that a credential has under way.
type call struct {
	key string
	end context.CancelCauseFunc
}

// Pass is an admitted call.
type Pass struct {
	api.Credential
	// Context ends with client.ErrDenied as soon as the credential does.
	Context context.Context
	// Done has to be called when the call is over.
	Done func()
}

// Admit takes the certificates whose key the caller has proved. Only that key counts, so no CA can make a credential.
func (m *Manager) Admit(ctx context.Context, shown []*x509.Certificate) (Pass, error) {
	if len(shown) == 0 {
		return Pass{}, denied(errors.New("this port needs a credential: pass --context with a file from muster access add"))
	}
	c := &call{key: wire.Fingerprint(shown[0].RawSubjectPublicKeyInfo)}
	ctx, c.end = context.WithCancelCause(ctx)
	credential, err := state.Try(m.state, func(v *state.View) (api.Credential, error) {
		m.calls[c] = true
		return holder(v, c.key)
	})
	ctx, cancel := context.WithDeadlineCause(ctx, credential.Expires, client.ErrDenied)
	pass := Pass{Credential: credential, Context: ctx, Done: func() {
		m.state.View(func(*state.View) { delete(m.calls, c) })
		cancel()
		c.end(nil)
	}}
	if err != nil {
		pass.Done()
		return Pass{}, err
	}
	return pass, nil
}

func denied(err error) error { return api.WithKind(client.ErrDenied, err) }

// holder returns the credential that has a key, or says why the key is not let in.
func holder(v *state.View, key string) (api.Credential, error) {
	at := slices.IndexFunc(v.Access, func(c store.Credential) bool { return c.Key == key })
	if at < 0 {
		return api.Credential{}, denied(errors.New("the coordinator does not know this credential: it was reissued, " +
			"or is newer than a backup that was restored; ask an admin for a new context file"))
	}
	c := describe(v.Access[at])
	switch c.State {
	case api.Revoked:
		return c, denied(fmt.Errorf("the credential of %s was revoked: ask an admin for a new context file", c.Name))
	case api.Expired:
		return c, denied(fmt.Errorf("the credential of %s expired at %s: ask an admin for a new context file", c.Name, c.Expires.Format(time.DateTime+" MST")))
	case api.Suspended:
		return c, denied(fmt.Errorf("the credential of %s is suspended, as the state comes from a backup: ask an admin to run muster access confirm %[1]s", c.Name))
	}
	return c, nil
}

func (m *Manager) endDeniedCalls(live *state.Live) {
	for c := range m.calls {
		if _, err := holder(live.View, c.key); err != nil {
			c.end(err)
		}
	}
}
