// Package session signs in to an OpenStack cloud, finds its services, and retries what may pass.
package session

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"github.com/muster/muster/coordinator/internal/provider"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/version"
)

const (
	requestTimeout = 2 * time.Minute
	idleConns      = 32
	maxRedirects   = 10
)

// Config says which credentials to use.
type Config struct {
	// Cloud is an entry of clouds.yaml. Without it, OS_CLOUD or the other OS_* variables apply.
	Cloud, Region, Interface string
	// File is the clouds.yaml to read. Without it, the usual places are searched.
	File string
	// Pause is the first pause before a retry.
	Pause time.Duration
	// Transport, if set, carries the calls in place of the network.
	Transport http.RoundTripper
	Fence     provider.Fence
}

// Session keeps one token for as long as the credentials stay the same. It is safe for concurrent use.
type Session struct {
	config Config

	// turn guards the rest. It is held through a sign-in, which can take minutes, so the wait for it ends with the caller's context.
	turn  *semaphore.Weighted
	login *Login
	// Refused credentials are not sent again before refusedUntil: repeated failures lock a Keystone account.
	refusal      error
	refused      [sha256.Size]byte
	refusedUntil time.Time
	cooling      retry.Backoff
}

// New returns a session that has not signed in yet.
func New(config Config) *Session {
	return &Session{config: config, turn: semaphore.NewWeighted(1), cooling: retry.Backoff{First: 4 * time.Minute, Max: time.Hour}}
}

// Connect reads the credentials afresh, and signs in if they have changed.
func (s *Session) Connect(ctx context.Context) (*Login, error) {
	creds, err := s.config.read()
	if err != nil {
		return nil, err
	}
	if s.turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer s.turn.Release(1)
	if s.login != nil && s.login.digest == creds.digest() && s.login.roots.Equal(creds.tls.RootCAs) {
		return s.login, nil
	}
	login, err := s.signIn(ctx, creds)
	if err != nil {
		return nil, err
	}
	login.provider.ReauthFunc = func(ctx context.Context) error { return s.renew(ctx, login) }
	s.login = login
	return login, nil
}

// renew replaces a token that has expired or was revoked.
func (s *Session) renew(ctx context.Context, login *Login) error {
	creds, err := s.config.read()
	if err != nil {
		return err
	}
	if s.turn.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer s.turn.Release(1)
	fresh, err := s.signIn(ctx, creds)
	if err == nil && fresh.Project != login.Project {
		err = fmt.Errorf("cannot renew the token: %s now names another project", creds.source)
	}
	if err != nil {
		s.login = nil
		return err
	}
	login.provider.CopyTokenFrom(fresh.provider)
	return nil
}

// newTransport speaks HTTP/1.1 alone: Go keeps the types of HTTP/2's errors to itself, so Transient could not tell them.
func newTransport(config *tls.Config, fence provider.Fence) *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost, transport.Protocols = config, idleConns, new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	transport.DialContext = fence.Around(transport.DialContext)
	return transport
}

func (s *Session) signIn(ctx context.Context, creds credentials) (*Login, error) {
	if s.refused == creds.digest() && time.Now().Before(s.refusedUntil) {
		return nil, s.refusal
	}
	provider, err := openstack.NewClient(creds.auth.IdentityEndpoint)
	if err != nil {
		return nil, fmt.Errorf("cannot use the auth_url in %s: %w", creds.source, err)
	}
	provider.HTTPClient = http.Client{Transport: newTransport(creds.tls, s.config.Fence), Timeout: requestTimeout, CheckRedirect: keepSecretsInTLS}
	if s.config.Transport != nil {
		provider.HTTPClient.Transport = s.config.Transport
	}
	provider.UserAgent.Prepend("muster/" + version.Version)

	keystone := &Conn{pause: s.config.Pause}
	err = keystone.Read(ctx, func() error { return openstack.Authenticate(ctx, provider, creds.auth) })
	if Is(err, http.StatusUnauthorized) {
		s.refused, s.refusedUntil = creds.digest(), time.Now().Add(s.cooling.Next())
		s.refusal = fmt.Errorf("cannot sign in to OpenStack: Keystone refused the credentials in %s: check the user, secret, project and domains (unless they change, they are not tried again before %s)",
			creds.source, s.refusedUntil.Format("15:04 MST"))
		return nil, s.refusal
	}
	if err != nil {
		return nil, fmt.Errorf("cannot sign in to OpenStack with %s: %w", creds.source, err)
	}
	s.cooling.Reset()
	return newLogin(provider, creds, s.config.Pause)
}

// keepSecretsInTLS is for a service behind a proxy, which may redirect to http. net/http would send the token there.
func keepSecretsInTLS(next *http.Request, via []*http.Request) error {
	downgrade := via[0].URL.Scheme == "https" && next.URL.Scheme != "https"
	if len(via) >= maxRedirects || (downgrade && next.Body != nil) {
		return http.ErrUseLastResponse
	} else if downgrade {
		next.Header.Del("X-Auth-Token")
	}
	return nil
}
