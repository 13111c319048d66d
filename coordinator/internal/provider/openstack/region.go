package openstack

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

// homeRegions returns the regions whose Nova the cluster's servers were made by, going by the stored Place.
func homeRegions(login *session.Login, request provider.Cluster) []string {
	nova, sameProject := strings.CutPrefix(request.Place, "project "+login.Project+" at ")
	if !sameProject || len(request.Known) == 0 {
		return nil
	}
	return login.RegionsOfNova(nova)
}

// chooseRegion never guesses. Where the credentials leave several regions open, only a cluster that exists can settle it.
func chooseRegion(login *session.Login, home []string) (*session.Conn, error) {
	var names []string
	for _, conn := range login.Regions {
		if len(login.Regions) == 1 || slices.Contains(home, conn.Region) {
			return conn, nil
		}
		names = append(names, conn.Region)
	}
	if len(home) > 0 {
		return nil, wrongRegion(home[0], fmt.Sprintf("one of %q", names))
	}
	return nil, fmt.Errorf("cannot choose among the regions %q: set provider.openstack.region, or region_name in %s", names, login.Source)
}

// checkRegion refuses to take a cluster for gone because the survey looked in another region.
// Two regions may lead to one cloud, so it is enough that all of the cluster was found.
func (s *survey) checkRegion(home []string) error {
	if len(home) == 0 || slices.Contains(home, s.conn.Region) {
		return nil
	}
	for key := range s.request.Known {
		if s.found.kept[key] == nil && s.request.Covers(s.found.resource(key).Node) {
			return wrongRegion(home[0], fmt.Sprintf("%q", s.conn.Region))
		}
	}
	return nil
}

func wrongRegion(home, chosen string) error {
	return fmt.Errorf("the cluster was made in region %q, the settings now choose %s, and a cluster cannot move: "+
		"set provider.openstack.region to %[1]q and apply, to keep it or before you destroy it", home, chosen)
}

// withNova runs a call about one server. Its id is unique, so each region that is left open can be asked in turn.
func (c *cloud) withNova(ctx context.Context, call func(*session.Conn, *gophercloud.ServiceClient) error) error {
	login, err := c.session.Connect(ctx)
	if err != nil {
		return err
	}
	var failure error
	for _, conn := range login.Regions {
		nova, err := connect(ctx, conn, session.Nova)
		if err == nil {
			err = call(conn, nova)
		}
		if err == nil {
			return nil
		}
		if failure == nil || session.Is(failure, http.StatusNotFound) {
			failure = err
		}
	}
	return failure
}
