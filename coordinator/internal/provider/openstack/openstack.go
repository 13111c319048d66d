// Package openstack makes a cluster from Nova, Neutron, Cinder and Octavia resources.
//
// Each kind of resource is a small type, declared in kinds.go. It lists what exists, keeps what has the cluster's mark (mark.go),
// and says what is wanted, with the calls that create, update and delete it. A Profile adds what the cluster's software needs.
package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

const (
	surveyTimeout = 10 * time.Minute
	taskTimeout   = 30 * time.Minute
	consoleLines  = 100
)

// Options tune a provider. The zero value suits a real cloud.
type Options struct {
	// CloudsFile is the clouds.yaml to read. Without it, the usual places are searched.
	CloudsFile string
	// Poll is the shortest time between two looks at what is being built or deleted.
	Poll time.Duration
	// Pause is the first pause before a retry.
	Pause time.Duration
	// Probe is how long a survey waits for a service that the cluster does not use.
	Probe time.Duration
	// Transport, if set, carries the calls in place of the network.
	Transport http.RoundTripper
	Fence     provider.Fence
}

type cloud struct {
	session *session.Session
	profile Profile
	options Options
}

// New returns a provider that signs in when it is first used. It takes the cloud, region and interface from spec,
// and all else from the spec of each survey.
func New(spec cluster.OpenStack, profile Profile) provider.Provider {
	return NewWith(spec, profile, Options{})
}

// NewWith is New with options.
func NewWith(spec cluster.OpenStack, profile Profile, options Options) provider.Provider {
	options.Poll = cmp.Or(options.Poll, time.Second)
	options.Pause = cmp.Or(options.Pause, 500*time.Millisecond)
	options.Probe = cmp.Or(options.Probe, 5*time.Second)
	config := session.Config{Cloud: spec.Cloud, Region: spec.Region, Interface: spec.Interface, File: options.CloudsFile, Pause: options.Pause,
		Transport: options.Transport, Fence: options.Fence}
	return &cloud{session: session.New(config), profile: profile, options: options}
}

func (c *cloud) Survey(ctx context.Context, request provider.Cluster) (provider.Survey, error) {
	ctx, cancel := withDeadline(ctx, surveyTimeout)
	defer cancel()
	login, err := c.session.Connect(ctx)
	if err != nil {
		return nil, err
	}
	home := homeRegions(login, request)
	conn, err := chooseRegion(login, home)
	if err != nil {
		return nil, err
	}
	s := newSurvey(newScope(conn, request, c.profile, c.options))
	if err := s.list(ctx); err != nil {
		return nil, cmp.Or(s.checkRegion(home), err)
	}
	s.describe()
	if err := s.checkRegion(home); err != nil {
		return nil, err
	}
	if err := s.want(); err != nil {
		return nil, report(ctx, err)
	}
	return s, nil
}

func (c *cloud) Console(ctx context.Context, serverID string) (log string, err error) {
	err = c.withNova(ctx, func(conn *session.Conn, nova *gophercloud.ServiceClient) error {
		return conn.Read(ctx, func() (err error) {
			log, err = servers.ShowConsoleOutput(ctx, nova, serverID, servers.ShowConsoleOutputOpts{Length: consoleLines}).Extract()
			return err
		})
	})
	if err != nil {
		return "", fmt.Errorf("cannot read the console log of server %s: %w", serverID, err)
	}
	return log, nil
}

// Clock implements provider.Clocked, by the Date of an answer from Nova.
func (c *cloud) Clock(ctx context.Context) (time.Time, error) {
	login, err := c.session.Connect(ctx)
	if err != nil {
		return time.Time{}, err
	}
	nova, err := login.Regions[0].Client(ctx, session.Nova) // any region's clock will do
	if err != nil {
		return time.Time{}, err
	}
	response, err := nova.Get(ctx, nova.ServiceURL("limits"), nil, nil)
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	return http.ParseTime(response.Header.Get("Date"))
}

func withDeadline(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the cloud did not finish within %s", limit))
}
