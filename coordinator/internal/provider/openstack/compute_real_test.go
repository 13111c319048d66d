//go:build real

package openstack_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	gopher "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/muster/muster/internal/cluster"
)

func lendImage(t *testing.T, glance *gophercloud.ServiceClient, name string, visibility images.ImageVisibility, hidden bool) string {
	t.Helper()
	options := images.CreateOpts{Name: name, Visibility: &visibility, Hidden: &hidden, DiskFormat: "raw", ContainerFormat: "bare"}
	image, err := images.Create(t.Context(), glance, options).Extract()
	must(t, err)
	owner := &site{t: t, clients: map[string]*gophercloud.ServiceClient{"glance": glance}}
	t.Cleanup(func() { owner.remove("glance/images/" + image.ID) })
	must(t, imagedata.Upload(t.Context(), glance, image.ID, bytes.NewReader(make([]byte, 1024))).Err)
	return image.ID
}

// The zone nova has one host, and Cinder has no zone guests.
func TestRealFlavorsImagesAndZones(t *testing.T) {
	t.Parallel()
	p := realProject(t)
	client, endpoint := signIn(t, filepath.Join(os.Getenv("MUSTER_LAB_DIR"), "clouds.yaml"), "admin")
	nova, err := gopher.NewComputeV2(client, endpoint)
	must(t, err)
	glance, err := gopher.NewImageV2(client, endpoint)
	must(t, err)
	admin := &site{t: t, clients: map[string]*gophercloud.ServiceClient{"nova": nova}}

	diskless, hidden, community := p.name+"-diskless", p.name+"-hidden", p.name+"-community"
	flavor := admin.lend("nova/flavors", `{"flavor": {"name": %q, "ram": 64, "vcpus": 1, "disk": 0, "os-flavor-access:is_public": false}}`, diskless)
	admin.call("POST", "nova/flavors/"+flavor+"/action", `{"addTenantAccess": {"tenant": %q}}`, p.project)
	hiddenID := lendImage(t, p.clients["glance"], hidden, images.ImageVisibilityPrivate, true)
	lendImage(t, glance, community, images.ImageVisibilityCommunity, false)

	c := p.cluster(onLab("kind: master, count: 2, serverGroup: {policy: soft-anti-affinity}, availabilityZone: nova, " +
		"volume: {size: 1}, flavor: {ram: 64}, image: " + hidden))
	expectNote(t, c.Apply(t), "in region RegionOne")
	expectNote(t, c.Settled(t), "demo-app-0, demo-app-1 are on one host")
	p.expect(p.server(node), "image.id", hiddenID)
	if p.server(node).text("flavor.id") == flavor {
		t.Error("the server has the flavor with no disk")
	}

	role := &c.Spec.Roles[0]
	role.Volume.Zone = "guests"
	expectNote(t, c.Settled(t), `Cinder has no zone "guests", only ["nova"]`)

	role.Image = community
	expectNote(t, c.Plan(t), "is a community image of project")

	role.Image, role.Flavor = "blnak", cluster.Flavor{Name: "m1.smal"}
	_, err = c.TryPlan()
	wantError(t, err, `roles[0].image: cannot find image "blnak"`, `nearest names are "blank"`, `nearest names are "m1.small"`)

	role.Image, role.Flavor, role.Count = hidden, cluster.Flavor{Name: diskless}, 1
	view, err := c.TryApply()
	expectNote(t, view, "has no disk")
	wantError(t, err, "zero disk")
}
