package session

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// Login is a token for one project, with the catalog that came with it. It is safe for concurrent use.
type Login struct {
	Project string
	// Source says where the credentials came from, for messages.
	Source string
	// Regions has a connection to each region that the credentials leave open. There are several only if they choose none.
	Regions []*Conn

	provider *gophercloud.ProviderClient
	catalog  []tokens.CatalogEntry
	routes   map[Service]route
	digest   [sha256.Size]byte
	roots    *x509.CertPool
}

// newLogin takes a client that has signed in.
func newLogin(provider *gophercloud.ProviderClient, creds credentials, pause time.Duration) (*Login, error) {
	noProject := fmt.Errorf("cannot use %s: muster needs a Keystone v3 token for a project: set project_name or project_id", creds.source)
	result, ok := provider.GetAuthResult().(interface {
		ExtractProject() (*tokens.Project, error)
		ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
	})
	if !ok {
		return nil, noProject
	}
	project, err := result.ExtractProject()
	if err != nil || project == nil {
		return nil, noProject
	}
	catalog, err := result.ExtractServiceCatalog()
	if err != nil {
		return nil, fmt.Errorf("cannot read the catalog that Keystone gave for %s: %w", creds.source, err)
	}
	l := &Login{
		Project: project.ID, Source: creds.source,
		provider: provider, catalog: catalog.Entries, routes: creds.routes, digest: creds.digest(), roots: creds.tls.RootCAs,
	}
	provider.EndpointLocator = l.locate
	for _, region := range l.openRegions(creds.regions) {
		l.Regions = append(l.Regions, &Conn{Project: l.Project, Region: region, login: l, pause: pause})
	}
	return l, nil
}

// ErrNoService means that the catalog lacks a service.
var ErrNoService = errors.New("not in the cloud's catalog")

// Conn is a signed-in connection to one project in one region. It is safe for concurrent use.
type Conn struct {
	Project string
	// Region is empty in a cloud whose catalog names none.
	Region string

	login   *Login
	pause   time.Duration
	clients sync.Map // of Service to *gophercloud.ServiceClient
}

// Client returns a service's client, which must not be changed. The first call may ask the service for its versions.
func (c *Conn) Client(ctx context.Context, service Service) (*gophercloud.ServiceClient, error) {
	if client, ok := c.clients.Load(service); ok {
		return client.(*gophercloud.ServiceClient), nil
	}
	where := gophercloud.EndpointOpts{Region: c.Region, Availability: c.login.routes[service].availability}
	// gophercloud takes no context here, so a call that is given up on is left to its own time-out.
	var client *gophercloud.ServiceClient
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		client, err = services[service].open(c.login.provider, where)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if _, missing := errors.AsType[*gophercloud.ErrEndpointNotFound](err); missing {
		err = fmt.Errorf("%s is %w for region %q and interface %q", service, ErrNoService, c.Region, where.Availability)
		if others := c.login.regionsWith(service); len(others) > 0 {
			err = fmt.Errorf("%w (it is in %q)", err, others)
		}
	}
	if err != nil {
		return nil, err
	}
	c.clients.Store(service, client)
	return client, nil
}
