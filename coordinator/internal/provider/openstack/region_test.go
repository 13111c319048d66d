package openstack_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
)

const regionKey = "region_name: " + fakecloud.Region

// twoRegions returns the clouds of RegionOne and of west, which comes later in the catalog.
func twoRegions(t *testing.T, config fakecloud.Config) (first, west *fakecloud.Cloud, options openstack.Options) {
	first, west = fakecloud.New(t), fakecloud.NewWith(t, config)
	first.AddRegion("west", west)
	return first, west, hasty(t, first)
}

func TestAllIsMadeInTheListedRegion(t *testing.T) {
	t.Parallel()
	first, west, options := twoRegions(t, fakecloud.Config{})
	rewrite(t, options.CloudsFile, regionKey, "regions: [west]")
	before := first.Holdings()
	view := providertest.NewCluster(t, harness(t, options, oneNode)).Apply(t)
	expectNote(t, view, "The changes are made in region west, in project "+fakecloud.Project)
	same(t, "the first region", before, first.Holdings())
	same(t, "the servers in west", 1, len(west.Objects()["servers"]))
}

func TestNoServiceIsBorrowedFromAnotherRegion(t *testing.T) {
	t.Parallel()
	_, _, options := twoRegions(t, fakecloud.Config{Without: []string{"volumev3"}})
	rewrite(t, options.CloudsFile, regionKey, "regions: [west]")
	_, err := providertest.NewCluster(t, harness(t, options, oneNode)).TryPlan()
	wantError(t, err, `Cinder is not in the cloud's catalog for region "west"`, `it is in ["Elsewhere" "RegionOne"]`)
}

func TestEndpointOverride(t *testing.T) {
	t.Parallel()
	first, west, options := twoRegions(t, fakecloud.Config{})
	rewrite(t, options.CloudsFile, regionKey, regionKey+"\n    compute_endpoint_override: "+west.ServiceURL("compute"))
	providertest.NewCluster(t, harness(t, options, oneNode)).Plan(t)
	const listing = "GET /compute/v2.1/servers/detail"
	same(t, "listings at the catalog's Nova and at the override", []int{0, 1}, []int{count(first.Calls(), listing), count(west.Calls(), listing)})
}

// The first release took the catalog's first region whenever region_name was not set.
func TestAClusterStaysInItsRegion(t *testing.T) {
	t.Parallel()
	first, west, options := twoRegions(t, fakecloud.Config{})
	h := harness(t, options, oneNode)
	c := providertest.NewCluster(t, h)
	server := c.Apply(t).Server(node).ServerID
	stored := "project " + fakecloud.Project + " at " + first.ServiceURL("compute") + "/"
	look := func(p provider.Provider, destroy bool) (apply.View, error) {
		return apply.Look(t.Context(), p, provider.Cluster{ID: c.ID, Spec: c.Spec, Place: stored, Known: c.Journal.Known(), Destroy: destroy})
	}
	settled := func(p provider.Provider) {
		t.Helper()
		view, err := look(p, false)
		must(t, err)
		same(t, "the place", stored, view.Place())
		same(t, "the plan", []string{}, lines(view))
	}

	for _, open := range []string{"# none", "regions: [west, RegionOne]"} {
		rewrite(t, options.CloudsFile, regionKey, open)
		settled(h.New())
		must(t, h.New().Act(t.Context(), server, provider.Reset))
		rewrite(t, options.CloudsFile, open, regionKey)
	}

	before := west.Holdings()
	for _, other := range []string{"regions: [west]", "regions: [west, north]", "regions: [north]"} {
		rewrite(t, options.CloudsFile, regionKey, other)
		for _, destroy := range []bool{false, true} {
			_, err := look(h.New(), destroy)
			wantError(t, err, `the cluster was made in region "RegionOne"`, `set provider.openstack.region to "RegionOne"`)
		}
		settled(harness(t, options, strings.Replace(oneNode, "cloud: mycloud", "cloud: mycloud, region: RegionOne", 1)).New())
		rewrite(t, options.CloudsFile, other, regionKey)
	}
	same(t, "west", before, west.Holdings())
}
