// Package session signs in to an OpenStack cloud, finds its services, and retries what may pass.
package session

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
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
}

// Session keeps one token for as long as the credentials stay the same. It is safe for concurrent use.
type Session struct {
	config Config

	// turn guards the rest. It is held through a sign-in, which can take minutes, so the wait for it ends with the caller's context.
	turn *semaphore.Weighted
	conn *Conn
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
func (s *Session) Connect(ctx context.Context) (*Conn, error) {
	creds, err := s.config.read()
	if err != nil {
		return nil, err
	}
	if s.turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer s.turn.Release(1)
	if s.conn != nil && s.conn.digest == creds.digest() && s.conn.roots.Equal(creds.tls.RootCAs) {
		return s.conn, nil
	}
	conn, err := s.signIn(ctx, creds)
	if err != nil {
		return nil, err
	}
	conn.provider.ReauthFunc = func(ctx context.Context) error { return s.renew(ctx, conn) }
	s.conn = conn
	return conn, nil
}

// renew replaces a token that has expired or was revoked.
func (s *Session) renew(ctx context.Context, conn *Conn) error {
	creds, err := s.config.read()
	if err != nil {
		return err
	}
	if s.turn.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer s.turn.Release(1)
	fresh, err := s.signIn(ctx, creds)
	if err == nil && fresh.Project != conn.Project {
		err = fmt.Errorf("cannot renew the token: %s now names another project", creds.source)
	}
	if err != nil {
		s.conn = nil
		return err
	}
	conn.provider.CopyTokenFrom(fresh.provider)
	return nil
}

// newTransport speaks HTTP/1.1 alone: Go keeps the types of HTTP/2's errors to itself, so Transient could not tell them.
func newTransport(config *tls.Config) *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost, transport.Protocols = config, idleConns, new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	return transport
}

func (s *Session) signIn(ctx context.Context, creds credentials) (*Conn, error) {
	if s.refused == creds.digest() && time.Now().Before(s.refusedUntil) {
		return nil, s.refusal
	}
	provider, err := openstack.NewClient(creds.auth.IdentityEndpoint)
	if err != nil {
		return nil, fmt.Errorf("cannot use the auth_url in %s: %w", creds.source, err)
	}
	provider.HTTPClient = http.Client{Transport: newTransport(creds.tls), Timeout: requestTimeout, CheckRedirect: keepSecretsInTLS}
	if s.config.Transport != nil {
		provider.HTTPClient.Transport = s.config.Transport
	}
	provider.UserAgent.Prepend("muster/" + version.Version)
	conn := &Conn{provider: provider, endpoint: creds.endpoint, digest: creds.digest(), roots: creds.tls.RootCAs, pause: s.config.Pause}

	err = conn.Read(ctx, func() error { return openstack.Authenticate(ctx, provider, creds.auth) })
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
	if result, ok := provider.GetAuthResult().(interface {
		ExtractProject() (*tokens.Project, error)
	}); ok {
		if project, err := result.ExtractProject(); err == nil && project != nil {
			conn.Project = project.ID
			return conn, nil
		}
	}
	return nil, fmt.Errorf("cannot use %s: muster needs a Keystone v3 token for a project: set project_name or project_id", creds.source)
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

// Service is one of a cloud's APIs, by its project's name.
type Service string

// The services that muster uses.
const (
	Nova    Service = "Nova"
	Neutron Service = "Neutron"
	Glance  Service = "Glance"
	Cinder  Service = "Cinder"
	Octavia Service = "Octavia"
)

var constructors = map[Service]func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error){
	Nova:    openstack.NewComputeV2,
	Neutron: openstack.NewNetworkV2,
	Glance:  openstack.NewImageV2,
	Cinder:  openstack.NewBlockStorageV3,
	Octavia: openstack.NewLoadBalancerV2,
}

// ErrNoService means that the catalog lacks a service.
var ErrNoService = errors.New("not in the cloud's catalog")

// Conn is a signed-in connection to one project. It is safe for concurrent use.
type Conn struct {
	Project string

	provider *gophercloud.ProviderClient
	endpoint gophercloud.EndpointOpts
	digest   [sha256.Size]byte
	roots    *x509.CertPool
	pause    time.Duration
	clients  sync.Map // of Service to *gophercloud.ServiceClient
}

// Client returns a service's client, which must not be changed. The first call may ask the service for its versions.
func (c *Conn) Client(ctx context.Context, service Service) (*gophercloud.ServiceClient, error) {
	if client, ok := c.clients.Load(service); ok {
		return client.(*gophercloud.ServiceClient), nil
	}
	// gophercloud takes no context here, so a call that is given up on is left to its own time-out.
	var client *gophercloud.ServiceClient
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		client, err = constructors[service](c.provider, c.endpoint)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if _, missing := errors.AsType[*gophercloud.ErrEndpointNotFound](err); missing {
		return nil, fmt.Errorf("%s is %w for region %q and interface %q", service, ErrNoService, c.endpoint.Region, c.endpoint.Availability)
	}
	if err != nil {
		return nil, err
	}
	c.clients.Store(service, client)
	return client, nil
}
