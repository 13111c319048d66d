package openstack

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

// imageLists are asked for a name in turn: Glance's plain list leaves out hidden images, and other projects' community ones.
// Any project can publish a community image under any name, so those come last.
var imageLists = []string{"", "os_hidden=true", "visibility=community", "visibility=community&os_hidden=true"}

func imageActive(i *images.Image) bool { return i.Status == images.ImageStatusActive }

// readGlance asks for each image that a role names, as a public cloud has thousands.
func (s *survey) readGlance(ctx context.Context) (err error) {
	s.images = map[string]*table[images.Image]{}
	if s.cluster.Destroy {
		return nil
	}
	s.glance, err = s.client(ctx, session.Glance)
	if err != nil {
		return err
	}
	for _, node := range s.nodes {
		name := node.Role.Image
		if s.images[name] != nil {
			continue
		}
		found := &table[images.Image]{survey: s, kinds: []string{kindImage}}
		found.identify = func(i *images.Image) identity { return identity{id: i.ID, name: i.Name} }
		err := s.conn.Read(ctx, func() (err error) {
			found.rows, err = s.findImages(ctx, name)
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot look up image %q: %w", name, err)
		}
		s.images[name] = found
	}
	return nil
}

// findImages stops at the first list that has the name. An image that its cloud has deactivated must not give way to a stranger's.
func (s *survey) findImages(ctx context.Context, nameOrID string) ([]images.Image, error) {
	if uuid.Validate(nameOrID) == nil {
		image, err := images.Get(ctx, s.glance, nameOrID).Extract()
		if err != nil {
			return nil, session.IgnoreGone(err)
		}
		return []images.Image{*image}, nil
	}
	for _, filter := range imageLists {
		query, err := url.ParseQuery(filter)
		if err != nil {
			return nil, err
		}
		query.Set("name", nameOrID)
		found, err := collection[images.Image](s.glance, "images").List(ctx, query)
		if filter != "" && session.Is(err, http.StatusBadRequest, http.StatusForbidden) {
			continue // an old Glance, or one that keeps such images from its members
		}
		if err != nil || len(found) > 0 {
			return found, err
		}
	}
	return nil, nil
}

// imageOf also returns what a plan that makes a server from the image should say.
func (s *survey) imageOf(role *cluster.Role) (images.Image, []string, error) {
	found := s.images[role.Image]
	image, err := found.lookUp(role.Image, imageActive)
	if err != nil {
		if inactive, _ := found.lookUp(role.Image, nil); inactive != nil {
			err = fmt.Errorf("cannot boot from image %q, which is %s: choose an active one", role.Image, inactive.Status)
		}
		return images.Image{}, nil, err
	}
	if image.Visibility != images.ImageVisibilityCommunity || image.Owner == s.conn.Project || image.ID == role.Image {
		return *image, nil, nil
	}
	// A repair makes a server with no plan for anyone to read.
	if s.nameMeantAnother(role.Image, image.ID) {
		return *image, nil, fmt.Errorf("the cluster's servers were made from an image %q that is gone, and the name now leads to "+
			"a community image of project %s: if you trust that project, give the id %s", role.Image, image.Owner, image.ID)
	}
	note := fmt.Sprintf("The image %q is a community image of project %s. Any project can publish one under that name: its id is %s.",
		role.Image, image.Owner, image.ID)
	return *image, []string{note}, nil
}

// nameMeantAnother reports whether one of the cluster's servers was made from another image under this name.
func (s *survey) nameMeantAnother(name, id string) bool {
	return slices.ContainsFunc(s.nodes, func(node cluster.Node) bool {
		has := s.has(keyOf(plan.Server, node.Name), "image")
		return strings.HasPrefix(has, short(name)+" (") && has != choiceText(short(name), id)
	})
}
