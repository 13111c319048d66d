package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/pkg/cluster"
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
}

func (s *survey) recipeOf(role *cluster.Role) (*recipe, error) {
	r := &recipe{groups: s.groupRefs(groupsOf(s.spec, role)...)}
	for _, name := range role.SecurityGroups {
		group, err := s.groups.lookUp(name, nil)
		if err != nil {
			return nil, err
		}
		r.groups = append(r.groups, ref{id: group.ID})
	}
	var imageErr, flavorErr, keyErr, groupErr error
	r.image, imageErr = s.imageOf(role)
	r.flavor, flavorErr = s.flavorOf(role.Flavor)
	r.keyPair, keyErr = s.keyPairOf(role)
	r.serverGroup, groupErr = s.serverGroupOf(role)
	if r.obstacle = errors.Join(imageErr, flavorErr, keyErr, groupErr); r.obstacle == nil {
		r.obstacle = fits(role, r.image, r.flavor)
	}
	return r, nil
}

// readGlance asks for each image that a role names, as a public cloud has thousands.
func (s *survey) readGlance(ctx context.Context) error {
	s.images = &table[images.Image]{survey: s, kinds: []string{"image"}, identify: func(i *images.Image) identity { return identity{id: i.ID, name: i.Name} }}
	if s.cluster.Destroy {
		return nil
	}
	glance, err := s.client(ctx, session.Glance)
	if err != nil {
		return err
	}
	asked := map[string]bool{}
	for _, node := range s.nodes {
		name := node.Role.Image
		if asked[name] {
			continue
		}
		asked[name] = true
		var found []images.Image
		err := s.conn.Read(ctx, func() (err error) {
			if uuid.Validate(name) != nil {
				found, err = collection[images.Image](glance, "images").List(ctx, url.Values{"name": {name}})
				return err
			}
			image, err := images.Get(ctx, glance, name).Extract()
			if err == nil {
				found = []images.Image{*image}
			}
			return session.IgnoreGone(err)
		})
		if err != nil {
			return fmt.Errorf("cannot look up image %q: %w", name, err)
		}
		// Two roles may name one image, by name and by id.
		s.images.rows = append(s.images.rows, slices.DeleteFunc(found, func(i images.Image) bool {
			return slices.ContainsFunc(s.images.rows, func(j images.Image) bool { return i.ID == j.ID })
		})...)
	}
	return nil
}

func (s *survey) imageOf(role *cluster.Role) (images.Image, error) {
	image, err := s.images.lookUp(role.Image, func(i *images.Image) bool { return i.Status == images.ImageStatusActive })
	if err == nil {
		return *image, nil
	}
	if inactive, _ := s.images.lookUp(role.Image, nil); inactive != nil {
		err = fmt.Errorf("cannot boot from image %q, which is %s: choose an active one", role.Image, inactive.Status)
	}
	return images.Image{}, err
}

func (s *survey) flavorOf(wanted cluster.Flavor) (flavors.Flavor, error) {
	if wanted.Name != "" {
		found, err := s.flavors.lookUp(wanted.Name, nil)
		return *cmp.Or(found, &flavors.Flavor{}), err
	}
	suitable := slices.DeleteFunc(slices.Clone(s.flavors.rows), func(f flavors.Flavor) bool {
		return f.RAM < wanted.RAM || !strings.Contains(f.Name, wanted.Include)
	})
	if len(suitable) == 0 {
		return flavors.Flavor{}, fmt.Errorf("cannot find a flavor with %d MB or more whose name contains %q: openstack flavor list shows those that there are", wanted.RAM, wanted.Include)
	}
	return slices.MinFunc(suitable, func(a, b flavors.Flavor) int {
		return cmp.Or(cmp.Compare(a.RAM, b.RAM), cmp.Compare(a.VCPUs, b.VCPUs), cmp.Compare(a.Disk, b.Disk), cmp.Compare(a.Name, b.Name))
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
