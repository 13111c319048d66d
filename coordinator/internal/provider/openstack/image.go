package openstack

import (
	"context"
	"errors"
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

// imageKind only looks up.
type imageKind struct {
	*scope
	// named has the images that go by each name or id in the file. all has every image's name, once a hint has needed them.
	named  map[string]*table[images.Image]
	all    []string
	hinted once
}

func newImages(s *scope) *imageKind {
	return &imageKind{scope: s, named: map[string]*table[images.Image]{}}
}

// list asks for each image that a role names, as a public cloud has thousands.
func (k *imageKind) list(ctx context.Context) error {
	if k.request.Destroy {
		return nil
	}
	if err := k.glance.connect(ctx); err != nil {
		return err
	}
	for _, node := range k.nodes {
		name := node.Role.Image
		if k.named[name] != nil {
			continue
		}
		rows, err := session.Fetch(ctx, k.conn, func() ([]images.Image, error) { return k.findImages(ctx, name) })
		if err != nil {
			return fmt.Errorf("cannot look up image %q: %w", name, err)
		}
		k.named[name] = &table[images.Image]{service: k.glance, kinds: []string{"image"}, rows: rows,
			identify: func(i *images.Image) identity { return identity{id: i.ID, name: i.Name} }}
	}
	return nil
}

// findImages stops at the first list that has the name. An image that its cloud has deactivated must not give way to a stranger's.
func (k *imageKind) findImages(ctx context.Context, nameOrID string) ([]images.Image, error) {
	if uuid.Validate(nameOrID) == nil {
		image, err := images.Get(ctx, k.glance.client, nameOrID).Extract()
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
		found, err := collection[images.Image](k.glance.client, "images").List(ctx, query)
		if filter != "" && session.Is(err, http.StatusBadRequest, http.StatusForbidden) {
			continue // an old Glance, or one that keeps such images from its members
		}
		if err != nil || len(found) > 0 {
			return found, err
		}
	}
	return nil, nil
}

// of also returns what a plan that makes a server from the image should say.
func (k *imageKind) of(role *cluster.Role) (images.Image, []string, error) {
	found := k.named[role.Image]
	image, err := found.lookUp(role.Image, imageActive)
	if err != nil {
		err = k.withHint(err)
		if inactive, _ := found.lookUp(role.Image, nil); inactive != nil {
			err = fmt.Errorf("cannot boot from image %q, which is %s: choose an active one", role.Image, inactive.Status)
		}
		return images.Image{}, nil, err
	}
	if image.Visibility != images.ImageVisibilityCommunity || image.Owner == k.conn.Project || image.ID == role.Image {
		return *image, nil, nil
	}
	// A repair makes a server with no plan for anyone to read.
	if k.nameMeantAnother(role.Image, image.ID) {
		return *image, nil, fmt.Errorf("the cluster's servers were made from an image %q that is gone, and the name now leads to "+
			"a community image of project %s: if you trust that project, give the id %s", role.Image, image.Owner, image.ID)
	}
	note := fmt.Sprintf("The image %q is a community image of project %s. Any project can publish one under that name: its id is %s.",
		role.Image, image.Owner, image.ID)
	return *image, []string{note}, nil
}

// withHint has a failed look-up suggest from all images. That is only a hint, so it makes one short attempt.
func (k *imageKind) withHint(err error) error {
	missing, ok := errors.AsType[notFound](err)
	if !ok {
		return err
	}
	missing.known = func(ctx context.Context) []string {
		_ = k.hinted.do(ctx, func(ctx context.Context) error {
			ctx, cancel := withDeadline(session.Once(ctx), k.options.Probe)
			defer cancel()
			all, _ := collection[images.Image](k.glance.client, "images").List(ctx, url.Values{"status": {"active"}, "limit": {"1000"}})
			for _, image := range all {
				k.all = append(k.all, image.Name)
			}
			return nil
		})
		return k.all
	}
	return missing
}

// nameMeantAnother reports whether one of the cluster's servers was made from another image under this name.
func (k *imageKind) nameMeantAnother(name, id string) bool {
	return slices.ContainsFunc(k.nodes, func(node cluster.Node) bool {
		has := k.found.has(keyOf(plan.Server, node.Name), "image")
		return strings.HasPrefix(has, short(name)+" (") && has != choiceText(short(name), id)
	})
}
