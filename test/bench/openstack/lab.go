//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/muster/muster/internal/retry"
)

const (
	container = "muster-lab-cloud"
	// cidr exists in Neutron alone. Nothing connects to it.
	cidr       = "10.213.127.0/24"
	imageName  = "blank"
	flavorName = "m1.tiny"
	poolName   = "public"
	zone       = "nova"
)

// lab is the cloud, with a routed network that all builders use.
type lab struct {
	cloudsFile string
	// name starts the name of all that a run makes.
	name                                 string
	nova, neutron, cinder, glance, heat  *gophercloud.ServiceClient
	image, flavor, pool, network, subnet string
	undo                                 []func(context.Context) error
}

func openLab(ctx context.Context, needsHeat bool) (*lab, error) {
	dir := os.Getenv("MUSTER_LAB_DIR")
	if dir == "" {
		return nil, errors.New("MUSTER_LAB_DIR is not set: run make bench-openstack")
	}
	// Heat has to be in the catalog that comes with the token.
	if needsHeat {
		if output, err := exec.CommandContext(ctx, "test/lab/lab", "heat").CombinedOutput(); err != nil {
			return nil, fmt.Errorf("cannot add Heat to the lab: %w\n%s", err, output)
		}
	}
	l := &lab{cloudsFile: filepath.Join(dir, "clouds.yaml"), name: "bench" + strconv.Itoa(os.Getpid())}
	auth, endpoint, _, err := clouds.Parse(clouds.WithCloudName("lab"), clouds.WithLocations(l.cloudsFile))
	if err != nil {
		return nil, err
	}
	auth.AllowReauth = true
	client, err := openstack.AuthenticatedClient(ctx, auth)
	if err != nil {
		return nil, fmt.Errorf("cannot sign in to the lab: %w", err)
	}
	var errs [5]error
	l.nova, errs[0] = openstack.NewComputeV2(client, endpoint)
	l.neutron, errs[1] = openstack.NewNetworkV2(client, endpoint)
	l.cinder, errs[2] = openstack.NewBlockStorageV3(client, endpoint)
	l.glance, errs[3] = openstack.NewImageV2(client, endpoint)
	if needsHeat {
		l.heat, errs[4] = openstack.NewOrchestrationV1(client, endpoint)
	}
	return l, errors.Join(errs[:]...)
}

func all[T any](ctx context.Context, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) ([]T, error) {
	pages, err := pager.AllPages(ctx)
	if err != nil {
		return nil, err
	}
	return extract(pages)
}

func (l *lab) lookUp(ctx context.Context) error {
	foundImages, imageErr := all(ctx, images.List(l.glance, images.ListOpts{Name: imageName}), images.ExtractImages)
	foundPools, poolErr := all(ctx, networks.List(l.neutron, networks.ListOpts{Name: poolName}), networks.ExtractNetworks)
	foundFlavors, flavorErr := all(ctx, flavors.ListDetail(l.nova, nil), flavors.ExtractFlavors)
	if err := errors.Join(imageErr, poolErr, flavorErr); err != nil {
		return err
	}
	flavor := slices.IndexFunc(foundFlavors, func(f flavors.Flavor) bool { return f.Name == flavorName })
	if len(foundImages) != 1 || len(foundPools) != 1 || flavor < 0 {
		return fmt.Errorf("cannot find the lab's image %s, network %s and flavor %s", imageName, poolName, flavorName)
	}
	l.image, l.pool, l.flavor = foundImages[0].ID, foundPools[0].ID, foundFlavors[flavor].ID
	return nil
}

func (l *lab) prepare(ctx context.Context) error {
	if err := l.lookUp(ctx); err != nil {
		return err
	}
	network, err := networks.Create(ctx, l.neutron, networks.CreateOpts{Name: l.name}).Extract()
	if err != nil {
		return err
	}
	l.undo = append(l.undo, func(ctx context.Context) error { return networks.Delete(ctx, l.neutron, network.ID).Err })
	subnet, err := subnets.Create(ctx, l.neutron, subnets.CreateOpts{NetworkID: network.ID, CIDR: cidr, IPVersion: gophercloud.IPv4}).Extract()
	if err != nil {
		return err
	}
	l.network, l.subnet = network.ID, subnet.ID
	router, err := routers.Create(ctx, l.neutron, routers.CreateOpts{Name: l.name, GatewayInfo: &routers.GatewayInfo{NetworkID: l.pool}}).Extract()
	if err != nil {
		return err
	}
	l.undo = append(l.undo, func(ctx context.Context) error { return routers.Delete(ctx, l.neutron, router.ID).Err })
	if err := routers.AddInterface(ctx, l.neutron, router.ID, routers.AddInterfaceOpts{SubnetID: subnet.ID}).Err; err != nil {
		return err
	}
	l.undo = append(l.undo, func(ctx context.Context) error {
		return routers.RemoveInterface(ctx, l.neutron, router.ID, routers.RemoveInterfaceOpts{SubnetID: subnet.ID}).Err
	})
	return nil
}

func (l *lab) close(ctx context.Context) (err error) {
	for _, undo := range slices.Backward(l.undo) {
		err = errors.Join(err, undo(ctx))
	}
	return err
}

// forEachNode repeats a builder's template for count nodes.
func (l *lab) forEachNode(template, builder string, count int) string {
	var nodes strings.Builder
	for i := range count {
		nodes.WriteString(strings.NewReplacer("_N", fmt.Sprint("_", i), "NAME", fmt.Sprintf("%s-%s-%d", l.name, builder, i),
			"NETWORK", l.network, "POOL", l.pool, "IMAGE", l.image, "FLAVOR", l.flavor, "ZONE", zone).Replace(template))
	}
	return nodes.String()
}

// await asks once a second.
func await(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := retry.Sleep(ctx, time.Second, nil); err != nil {
			return err
		}
	}
}

func gone(err error) (bool, error) {
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return true, nil
	}
	return false, err
}
