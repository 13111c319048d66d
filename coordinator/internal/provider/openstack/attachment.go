package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

// A volume that someone else attached follows its node to a new server. Before the old one is deleted, the volume gets
// an item with the node's mark, so that no kill or restore can forget it. While it has the item, an attachment exists.
const (
	attachToItem = ownPrefix + "attach-to"
	// perishableVersion is the Nova version from which an attached volume can be set to be deleted with its server.
	perishableVersion  = "2.79"
	multiattachVersion = "2.60"
)

var rootDevices = []string{"/dev/vda", "/dev/sda", "/dev/xvda", "/dev/hda"}

// isForeign tells a volume that someone else attached to a server from its data volume and its root disk.
func (s *survey) isForeign(v *servers.Server, volume *volumes.Volume) bool {
	if _, ours := s.mark.read(volume.Metadata[markItem]); ours {
		return false
	}
	if v.Metadata[ownPrefix+"bootVolume"] == "" || volume.Bootable != "true" {
		return true
	}
	return slices.ContainsFunc(volume.Attachments, func(a volumes.Attachment) bool {
		return a.ServerID == v.ID && !slices.Contains(rootDevices, a.Device)
	})
}

func (s *survey) noteVolumes(o *object, v *servers.Server) {
	var names []string
	for _, attached := range v.AttachedVolumes {
		if s.objects[attached.ID] != nil {
			continue
		}
		volume, _ := s.volumes.lookUp(attached.ID, nil)
		if volume == nil {
			volume = &volumes.Volume{ID: attached.ID}
		}
		if s.isForeign(v, volume) {
			names = append(names, strings.TrimSpace(volume.Name+" ("+volume.ID+")"))
		}
	}
	if s.wants[o.Key] == nil {
		o.releases("volumes", names)
	} else if len(names) > 0 {
		o.notes = append(o.notes, fmt.Sprintf("Volumes that muster did not make move to the new server of %s: %s.", o.Name, listOf(names)))
	}
}

func (s *survey) haveAttachments() {
	for _, volume := range s.volumes.rows {
		server, ours := s.mark.read(volume.Metadata[attachToItem])
		if !ours {
			continue
		}
		key, id := keyOf(kindAttachment, server.Name, volume.ID), kindAttachment+"/"+volume.ID
		s.objects[id] = &object{
			Resource: plan.Resource{Key: key, Node: server.Name, ID: id, Unfinished: "someone else's volume has to be attached again"},
			remove:   func(ctx context.Context) error { return s.forgetVolume(ctx, volume.ID) },
		}
	}
}

func (s *survey) wantAttachments() {
	for _, o := range s.existing {
		server := keyOf(plan.Server, o.Node)
		if o.Kind != kindAttachment || s.wants[server] == nil {
			continue
		}
		w := s.want(o.Key)
		w.Needs = []plan.Key{server}
		w.update = func(ctx context.Context, id string) error {
			return s.reattach(ctx, server, strings.TrimPrefix(id, kindAttachment+"/"))
		}
	}
}

// recordVolumes reads a server afresh, and records its foreign volumes if its node stays. It returns those that were not seen before.
func (s *survey) recordVolumes(ctx context.Context, serverID string, seen map[string]bool) (foreign []string, err error) {
	v, err := s.servers.fetch(ctx, serverID)
	if err != nil || v == nil || v.LaunchedAt.IsZero() {
		return nil, err
	}
	key, _ := s.mark.read(v.Metadata[markItem])
	for _, attached := range v.AttachedVolumes {
		if seen[attached.ID] || s.object(attached.ID) != nil {
			continue
		}
		seen[attached.ID] = true
		if s.cinder == nil {
			return nil, fmt.Errorf("it has volume %s, and Cinder did not answer: try again, or detach the volume first", attached.ID)
		}
		volume, err := s.volumes.fetch(ctx, attached.ID)
		if err != nil {
			return nil, err
		}
		if volume == nil || !s.isForeign(v, volume) {
			continue
		}
		foreign = append(foreign, volume.ID)
		if s.wants[key] != nil {
			if err := s.recordVolume(ctx, key, volume.ID); err != nil {
				return nil, fmt.Errorf("cannot note on volume %s that it is to be attached again: %w", volume.ID, err)
			}
		}
	}
	return foreign, nil
}

// setVolumeItem leaves a volume's other items as they are.
func (s *survey) setVolumeItem(ctx context.Context, id, key, value string) error {
	address, body := s.cinder.ServiceURL("volumes", id, "metadata"), map[string]any{"metadata": map[string]string{key: value}}
	return s.conn.Write(ctx, func() error {
		options := &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK}}
		_, err := s.cinder.Post(ctx, address, body, nil, options) //nolint:bodyclose // gophercloud closes it
		return err
	})
}

func (s *survey) recordVolume(ctx context.Context, server plan.Key, id string) error {
	if err := s.setVolumeItem(ctx, id, attachToItem, s.mark.of(server)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.moving[server] = append(s.moving[server], id)
	return nil
}

func (s *survey) forgetVolume(ctx context.Context, id string) error {
	return s.conn.Write(ctx, func() error {
		options := &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK, http.StatusNoContent}}
		_, err := s.cinder.Delete(ctx, s.cinder.ServiceURL("volumes", id, "metadata", attachToItem), options) //nolint:bodyclose // as above
		return session.IgnoreGone(err)
	})
}

// detachPerishable takes off the volumes among these that Nova would delete with the server.
func (s *survey) detachPerishable(ctx context.Context, serverID string, ids []string) error {
	for _, id := range ids {
		var attachment *volumeattach.VolumeAttachment
		err := s.conn.Read(ctx, func() (err error) {
			attachment, err = volumeattach.Get(ctx, atVersion(s.nova, perishableVersion), serverID, id).Extract()
			return err
		})
		if session.Is(err, http.StatusNotAcceptable, http.StatusNotFound) {
			continue
		}
		if err == nil && attachment.DeleteOnTermination != nil && *attachment.DeleteOnTermination {
			err = s.detachVolume(ctx, serverID, id)
		}
		if err != nil {
			return fmt.Errorf("cannot make sure that volume %s outlives it: %w", id, err)
		}
	}
	return nil
}

// secureVolumes sees to a server's foreign volumes until a read finds no more, and returns all that it saw.
func (s *survey) secureVolumes(ctx context.Context, id string) (map[string]bool, error) {
	seen := map[string]bool{}
	for {
		foreign, err := s.recordVolumes(ctx, id, seen)
		if err != nil || len(foreign) == 0 {
			return seen, err
		}
		if err := s.detachPerishable(ctx, id, foreign); err != nil {
			return nil, err
		}
	}
}

// deleteServer asks Nova to delete a server, and no volume of anyone else's with it.
func (s *survey) deleteServer(ctx context.Context, id string) error {
	seen, err := s.secureVolumes(ctx, id)
	if err != nil {
		return err
	}
	retrying := false
	err = s.conn.Insist(ctx, func() (err error) {
		if retrying { // a volume may have come during the pause
			seen, err = s.secureVolumes(session.Once(ctx), id)
		}
		if err != nil {
			return err
		}
		retrying = true
		return s.servers.delete(ctx, id)
	})
	if err != nil {
		return err
	}
	// Nova takes no more volumes now, and may have taken one since the first look.
	_, err = s.recordVolumes(ctx, id, seen)
	return err
}

// reattachMoving gives a new server the volumes that this run took from its node, which the next list might leave out.
func (s *survey) reattachMoving(ctx context.Context, server plan.Key) error {
	s.mu.Lock()
	ids := s.moving[server]
	s.mu.Unlock()
	var failures []error
	for _, id := range ids {
		failures = append(failures, s.reattach(ctx, server, id))
	}
	return errors.Join(failures...)
}

func (s *survey) reattach(ctx context.Context, server plan.Key, id string) error {
	err := s.conn.Insist(ctx, func() error { return s.attachIfFree(ctx, server, id) })
	if err != nil {
		return fmt.Errorf("cannot attach volume %s again: %w; to do without it, run: openstack volume unset --property %s %[1]s",
			id, err, attachToItem)
	}
	return s.forgetVolume(ctx, id)
}

// attachIfFree leaves alone a volume that its owner has deleted, or given to another server, meanwhile.
func (s *survey) attachIfFree(ctx context.Context, server plan.Key, id string) error {
	if _, err := s.volumePoll.wait(ctx, id, volumeBusy); err != nil {
		return err
	}
	volume, err := s.volumes.get(ctx, id)
	if err != nil || volume == nil || volume.Metadata[attachToItem] != s.mark.of(server) {
		return err
	}
	serverID, nova := s.id(server), s.nova
	if volume.Multiattach {
		nova = atVersion(nova, multiattachVersion)
	}
	for _, attachment := range volume.Attachments {
		if attachment.ServerID == serverID {
			return nil
		}
		if !volume.Multiattach {
			holder, err := s.servers.get(ctx, attachment.ServerID)
			if holder != nil {
				return nil
			}
			return cmp.Or(err, fmt.Errorf("it is still attached to server %s, which is gone", attachment.ServerID))
		}
	}
	if err := volumeattach.Create(ctx, nova, serverID, volumeattach.CreateOpts{VolumeID: id}).Err; err != nil {
		return err
	}
	_, err = s.awaitVolume(ctx, id, volumeBusy, volumeInUse)
	return err
}
