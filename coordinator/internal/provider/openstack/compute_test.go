package openstack_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/internal/cluster"
)

func hasNote(view apply.View, part string) bool {
	return slices.ContainsFunc(view.Notes(view.Changes), func(note string) bool { return strings.Contains(note, part) })
}

func expectNoNote(t *testing.T, view apply.View, part string) {
	t.Helper()
	if hasNote(view, part) {
		t.Errorf("the notes are %q, want none with %q", view.Notes(view.Changes), part)
	}
}

// onLab is a cluster of one role, app, on a network that exists.
func onLab(keys string) string {
	return header + `
provider: {openstack: {cloud: mycloud}}
networks: [{name: lab, cidr: 10.213.0.0/24}]
defaults: {count: 1, image: blank, flavor: m1.tiny}
roles: [{name: app, ` + keys + `}]`
}

// column returns one field of all in a collection, by name.
func column(cloud *fakecloud.Cloud, collection, key string) map[any]any {
	values := map[any]any{}
	for _, o := range cloud.Objects(collection)[collection] {
		values[o["name"]] = o[key]
	}
	return values
}

const spreadMasters = "kind: master, count: 3, serverGroup: {policy: soft-anti-affinity}"

func TestMastersArePlacedOneAfterAnother(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{Hosts: 3}, onLab(spreadMasters))
	c.Apply(t)
	hosts := map[any]bool{}
	for _, host := range column(cloud, "servers", "hostId") {
		hosts[host] = true
	}
	same(t, "the number of hosts", 3, len(hosts))
	expectNoNote(t, c.Settled(t), "on one host")

	c.Spec.Roles[0].Count = 4
	c.Apply(t)
	expectNote(t, c.Settled(t), ", demo-app-3 are on one host")
}

func TestAMasterThatFailsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{Hosts: 3}, onLab(spreadMasters))
	cloud.FailBuilds(node, 3)
	_, err := c.TryApply()
	wantError(t, err, "No valid host")
	same(t, "the servers", map[any]any{node: "ERROR", "demo-app-1": "ACTIVE", "demo-app-2": "ACTIVE"}, column(cloud, "servers", "status"))
}

func TestMastersMayShareAHostOnPurpose(t *testing.T) {
	t.Parallel()
	_, c := fakeCluster(t, fakecloud.Config{Hosts: 1}, onLab("kind: master, count: 3, serverGroup: {policy: affinity}"))
	c.Apply(t)
	expectNoNote(t, c.Settled(t), "on one host")
}

func TestVolumeZones(t *testing.T) {
	t.Parallel()
	const spread = "count: 2, availabilityZone: [nova, second], "
	both := []string{"nova", "second"}
	for name, test := range map[string]struct {
		config fakecloud.Config
		keys   string
		want   [2]string
	}{
		"the server's":       {fakecloud.Config{VolumeZones: both, NoCrossZoneAttach: true}, spread + "volume: {size: 1}", [2]string{"nova", "second"}},
		"Cinder lacks it":    {fakecloud.Config{}, spread + "volume: {size: 1}", [2]string{"nova", "nova"}},
		"the type lacks it":  {fakecloud.Config{VolumeZones: both}, spread + "volume: {size: 1, type: default-zone-only}", [2]string{"nova", "nova"}},
		"a list":             {fakecloud.Config{VolumeZones: both}, spread + "volume: {size: 1, zone: [second, nova]}", [2]string{"second", "nova"}},
		"Cinder falls back":  {fakecloud.Config{VolumeZoneFallback: true}, "count: 2, volume: {size: 1, zone: second}", [2]string{"nova", "nova"}},
		"it does for a type": {fakecloud.Config{VolumeZones: both, VolumeZoneFallback: true}, "count: 2, volume: {size: 1, zone: second, type: default-zone-only}", [2]string{"nova", "nova"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud, c := fakeCluster(t, test.config, onLab(test.keys))
			c.Apply(t)
			c.Settled(t)
			same(t, "the zones", map[any]any{node + "-data": test.want[0], "demo-app-1-data": test.want[1]}, column(cloud, "volumes", "availability_zone"))
		})
	}
}

func TestOnlyTheFileMovesAVolume(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{VolumeZones: []string{"nova", "second"}}, onLab("volume: {size: 1}"))
	c.Apply(t)
	role := &c.Spec.Roles[0]

	role.AvailabilityZone = []string{"second"}
	expectNote(t, c.Plan(t), "is in zone second, and its volume stays in nova")
	change(t, c, "replace server "+node+"!")

	// The volume has no record of a zone, like one that the first release made and Cinder put elsewhere.
	role.Volume.Zone = "third"
	expectNote(t, c.Settled(t), `Cinder has no zone "third"`)

	role.Volume.Zone = "second"
	change(t, c, "replace volume "+node+"!", "update server "+node)
	same(t, "the zones", map[any]any{node + "-data": "second"}, column(cloud, "volumes", "availability_zone"))
}

func TestALaterVolumeJoinsItsServer(t *testing.T) {
	t.Parallel()
	config := fakecloud.Config{VolumeZones: []string{"second", "nova"}, NoCrossZoneAttach: true}
	_, c := fakeCluster(t, config, onLab("count: 1"))
	c.Apply(t)
	c.Spec.Roles[0].Volume.Size = 1
	change(t, c, "create volume "+node, "update server "+node)
}

func TestFlavors(t *testing.T) {
	t.Parallel()
	const flagged = `The flavor "diskless" of role app has no disk`
	for keys, want := range map[string]string{
		"flavor: {ram: 600}":                        "m1.small",
		"flavor: {ram: 600}, bootVolume: {size: 5}": "diskless",
		"flavor: {ram: 600}, image: large":          "roomy",
		"flavor: diskless, bootVolume: {size: 5}":   "diskless",
	} {
		cloud, c := fakeCluster(t, fakecloud.Config{}, onLab(keys))
		cloud.AddFlavor("diskless", 1024, 0)
		cloud.AddFlavor("roomy", 2048, 50)
		cloud.Set(cloud.AddImage("large"), "min_disk", 40)
		expectNoNote(t, c.Apply(t), flagged)
		same(t, "the flavor for "+keys, column(cloud, "flavors", "id")[want], column(cloud, "servers", "flavorRef")[node])
	}

	cloud, c := fakeCluster(t, fakecloud.Config{}, onLab("flavor: diskless"))
	cloud.AddFlavor("diskless", 1024, 0)
	expectNote(t, c.Plan(t), flagged)
	c.Spec.Roles[0].Flavor = cluster.Flavor{RAM: 1, Include: "diskless"}
	_, err := c.TryPlan()
	wantError(t, err, "has a disk: set bootVolume.size")
}

func TestUnifiedLimitsReportZero(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, onLab("serverGroup: {policy: affinity}"))
	for _, name := range []string{"instances", "cores", "ram", "server_groups", "server_group_members"} {
		cloud.SetQuota(name, 0)
	}
	c.Apply(t)
	cloud.SetQuota("instances", 1)
	c.Spec.Roles[0].Count = 2
	_, err := c.TryPlan()
	wantError(t, err, "servers, which is short by 1")
}

func addImage(cloud *fakecloud.Cloud, name, visibility string, hidden bool) string {
	return cloud.Add("images", fakecloud.Object{"name": name, "status": "active", "visibility": visibility, "os_hidden": hidden, "owner": "stranger"})
}

func TestHiddenAndCommunityImages(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		visibility string
		hidden     bool
	}{{"public", true}, {"community", false}, {"community", true}} {
		cloud, c := fakeCluster(t, fakecloud.Config{}, onLab("image: rare"))
		id := addImage(cloud, "rare", test.visibility, test.hidden)
		same(t, "a note on its owner", test.visibility == "community", hasNote(c.Apply(t), "community image of project stranger"))
		same(t, "the image", id, column(cloud, "servers", "imageRef")[node])
		c.Settled(t)
	}
}

func TestAStrangersImageNeverTakesOverAName(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, onLab("count: 1"))
	own := column(cloud, "images", "id")["blank"].(string)
	strangers := addImage(cloud, "blank", "community", false)
	c.Apply(t)
	same(t, "the image", own, column(cloud, "servers", "imageRef")[node])

	cloud.Hide(own)
	c.Settled(t)
	c.Spec.Roles[0].Count = 2
	_, err := c.TryPlan()
	wantError(t, err, "if you trust that project, give the id "+strangers)
}

func TestUnknownNamesHaveTheirKeyAndNearNames(t *testing.T) {
	t.Parallel()
	cloud, c := fakeCluster(t, fakecloud.Config{}, onLab("count: 3, image: debian, flavor: m1.smal, availabilityZone: third"))
	for _, name := range []string{"Debian 12 (bookworm)", "alpine", "devuan"} {
		cloud.AddImage(name)
	}
	_, err := c.TryPlan()
	wantError(t, err, `nearest names are "Debian 12 (bookworm)", "devuan", `, `nearest names are "m1.small", `)
	mistakes, ok := errors.AsType[*cluster.Error](err)
	if !ok {
		t.Fatalf("error = %T, want a *cluster.Error", err)
	}
	var paths []string
	for _, problem := range mistakes.Problems {
		paths = append(paths, problem.Path)
	}
	same(t, "the keys", []string{"roles[0].image", "roles[0].flavor", "roles[0].availabilityZone"}, paths)
}
