package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/muster/muster/internal/cluster"
)

// recipe is what a role's servers are made from.
type recipe struct {
	image       images.Image
	flavor      flavors.Flavor
	keyPair     ref
	serverGroup ref
	groups      []ref
	// obstacle is why no new server can be made. Clouds retire images and flavors under running servers.
	obstacle error
	// notes are for a plan that makes a server.
	notes []string
}

func (s *survey) recipeOf(role *cluster.Role) (*recipe, error) {
	r := &recipe{groups: s.groupRefs(groupsOf(s.spec, role)...)}
	for _, name := range role.SecurityGroups {
		group, err := s.groups.lookUp(name, nil)
		if err != nil {
			return nil, s.atKey(role, "securityGroups", err)
		}
		r.groups = append(r.groups, ref{id: group.ID})
	}
	var imageErr, flavorErr, keyErr, groupErr error
	r.image, r.notes, imageErr = s.imageOf(role)
	r.flavor, flavorErr = s.flavorOf(role, r.image)
	r.keyPair, keyErr = s.keyPairOf(role)
	r.serverGroup, groupErr = s.serverGroupOf(role)
	r.obstacle = errors.Join(s.atKey(role, "image", imageErr), s.atKey(role, "flavor", flavorErr),
		s.atKey(role, "keyName", keyErr), s.atKey(role, "serverGroup", groupErr))
	if r.obstacle == nil {
		r.obstacle = s.atKey(role, "flavor", fits(role, r.image, r.flavor))
	}
	if flavorErr == nil && !hasRootDisk(role, r.flavor) {
		r.notes = append(r.notes, fmt.Sprintf("The flavor %q of role %s has no disk. Unless the cloud allows that, "+
			"Nova refuses the server: set bootVolume.size.", r.flavor.Name, role.Name))
	}
	return r, nil
}

// hasRootDisk is false for a server that Nova's default policy leaves to administrators.
func hasRootDisk(role *cluster.Role, flavor flavors.Flavor) bool {
	return role.BootVolume.Size > 0 || flavor.Disk > 0
}

// flavorOf picks, for a size, the smallest flavor on which the image can boot.
func (s *survey) flavorOf(role *cluster.Role, image images.Image) (flavors.Flavor, error) {
	wanted := role.Flavor
	if wanted.Name != "" {
		found, err := s.flavors.lookUp(wanted.Name, nil)
		return *cmp.Or(found, &flavors.Flavor{}), err
	}
	suitable := slices.DeleteFunc(slices.Clone(s.flavors.rows), func(f flavors.Flavor) bool {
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
