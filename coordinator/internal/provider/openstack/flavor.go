package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/muster/muster/internal/cluster"
)

// flavorKind only looks up.
type flavorKind struct{ table *table[flavors.Flavor] }

func newFlavors(s *scope) *flavorKind {
	return &flavorKind{declare(&table[flavors.Flavor]{
		service: s.nova, path: "flavors", detailed: true, kinds: []string{"flavor"},
		identify: func(f *flavors.Flavor) identity { return identity{id: f.ID, name: f.Name} },
	})}
}

func (k *flavorKind) list(ctx context.Context) error { return k.table.load(ctx) }

// of picks, for a size, the smallest flavor on which the image can boot.
func (k *flavorKind) of(role *cluster.Role, image images.Image) (flavors.Flavor, error) {
	wanted := role.Flavor
	if wanted.Name != "" {
		found, err := k.table.lookUp(wanted.Name, nil)
		return *cmp.Or(found, &flavors.Flavor{}), err
	}
	suitable := slices.DeleteFunc(slices.Clone(k.table.rows), func(f flavors.Flavor) bool {
		return f.RAM < wanted.RAM || !strings.Contains(f.Name, wanted.Include)
	})
	if len(suitable) == 0 {
		return flavors.Flavor{}, fmt.Errorf("cannot find a flavor with %d MB or more whose name contains %q: "+
			"openstack flavor list shows those that there are", wanted.RAM, wanted.Include)
	}
	suitable = slices.DeleteFunc(suitable, func(f flavors.Flavor) bool { return !hasRootDisk(role, f) })
	if len(suitable) == 0 {
		return flavors.Flavor{}, fmt.Errorf("no flavor with %d MB or more whose name contains %q has a disk: "+
			"set bootVolume.size, or name a flavor", wanted.RAM, wanted.Include)
	}
	unfit := func(f flavors.Flavor) int { return btoi(fits(role, image, f) != nil) }
	return slices.MinFunc(suitable, func(a, b flavors.Flavor) int {
		return cmp.Or(cmp.Compare(unfit(a), unfit(b)),
			cmp.Compare(a.RAM, b.RAM), cmp.Compare(a.VCPUs, b.VCPUs), cmp.Compare(a.Disk, b.Disk), cmp.Compare(a.Name, b.Name))
	}), nil
}

// hasRootDisk is false for a server that Nova's default policy leaves to administrators.
func hasRootDisk(role *cluster.Role, flavor flavors.Flavor) bool {
	return role.BootVolume.Size > 0 || flavor.Disk > 0
}

func fits(role *cluster.Role, image images.Image, flavor flavors.Flavor) error {
	// A flavor with no disk takes the image's size.
	if disk := cmp.Or(role.BootVolume.Size, flavor.Disk); disk > 0 && disk < image.MinDiskGigabytes {
		return fmt.Errorf("cannot boot image %q on a disk of %d GB: it needs %d: choose a larger flavor or bootVolume", role.Image, disk, image.MinDiskGigabytes)
	}
	if flavor.RAM < image.MinRAMMegabytes {
		return fmt.Errorf("cannot boot image %q with the %d MB of flavor %s: it needs %d", role.Image, flavor.RAM, flavor.Name, image.MinRAMMegabytes)
	}
	return nil
}
