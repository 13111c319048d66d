package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

const (
	kindAttachment = "attachment"
	attachToItem   = ownPrefix + "attach-to"
	// perishableVersion is the Nova version from which an attached volume can be set to be deleted with its server.
	perishableVersion  = "2.79"
	multiattachVersion = "2.60"
)

var rootDevices = []string{"/dev/vda", "/dev/sda", "/dev/xvda", "/dev/hda"}

// attachmentKind has a volume that someone else attached follow its node to a new server. Before the old one is deleted, the volume
// gets an item with the node's mark, so that no kill or restore can forget it. While it has the item, an attachment exists.
type attachmentKind struct {
	*scope
	volumes *volumeKind

	mu sync.Mutex
	// moving has, by server, the volumes of others that came off it. It is guarded by mu.
	moving map[plan.Key][]string
}

func newAttachments(s *scope, volumes *volumeKind) *attachmentKind {
	return &attachmentKind{scope: s, volumes: volumes, moving: map[plan.Key][]string{}}
}

func (k *attachmentKind) describe() {
	for _, volume := range k.volumes.table.rows {
		server, ours := k.mark.read(volume.Metadata[attachToItem])
		if !ours {
			continue
		}
		key, id := keyOf(kindAttachment, server.Name, volume.ID), kindAttachment+"/"+volume.ID
		k.found.objects[id] = &object{
			Resource: plan.Resource{Key: key, Node: server.Name, ID: id, Unfinished: "someone else's volume has to be attached again"},
			remove:   func(ctx context.Context) error { return k.forgetVolume(ctx, volume.ID) },
		}
	}
}

// adjust wants each attachment whose node stays.
func (k *attachmentKind) adjust() {
	for _, o := range k.found.existing {
		server := keyOf(plan.Server, o.Node)
		if o.Kind != kindAttachment || k.wanted.byKey[server] == nil {
			continue
		}
		w := k.wanted.add(o.Key)
		w.Node, w.Needs = o.Node, []plan.Key{server}
		w.update = func(ctx context.Context, id string) error {
			return k.reattach(ctx, server, strings.TrimPrefix(id, kindAttachment+"/"))
		}
	}
}

// isForeign tells a volume that someone else attached to a server from its own volumes and its root disk.
func (k *attachmentKind) isForeign(v *servers.Server, volume *volumes.Volume) bool {
	if k.mark.owns(volume.Metadata[markItem]) {
		return false
	}
	bootsFromVolume := v.Metadata[ownPrefix+"bootVolume"] != ""
	if v.Metadata[takenOverItem] != "" {
		bootsFromVolume = idIn(v.Image) == ""
	}
	return !bootsFromVolume || !isRoot(volume, v.ID)
}

// isRoot reports whether a volume is the root disk of a server that boots from one.
func isRoot(volume *volumes.Volume, serverID string) bool {
	return volume.Bootable == "true" && !slices.ContainsFunc(volume.Attachments, func(a volumes.Attachment) bool {
		return a.ServerID == serverID && !slices.Contains(rootDevices, a.Device)
	})
}

func (k *attachmentKind) noteLosses(losses []*loss) {
	for _, l := range losses {
		if v := tableOf[servers.Server](k.found).own[l.ID]; v != nil {
			k.noteVolumes(l, v)
		}
	}
}

func (k *attachmentKind) noteVolumes(l *loss, v *servers.Server) {
	var names []string
	for _, attached := range v.AttachedVolumes {
		if k.found.objects[attached.ID] != nil {
			continue
		}
		volume := cmp.Or(k.volumes.table.row(attached.ID), &volumes.Volume{ID: attached.ID})
		if k.isForeign(v, volume) {
			names = append(names, strings.TrimSpace(volume.Name+" ("+volume.ID+")"))
		}
	}
	if k.wanted.byKey[l.Key] == nil {
		l.releases("volumes", names)
	} else if len(names) > 0 {
		*l.notes = append(*l.notes, fmt.Sprintf("Volumes that muster did not make move to the new server of %s: %s.", l.Name, listOf(names)))
	}
}

// recordVolumes reads a server afresh, and records its foreign volumes if its node stays. It returns those that were not seen before.
func (k *attachmentKind) recordVolumes(ctx context.Context, serverID string, seen map[string]bool) (foreign []string, err error) {
	v, err := tableOf[servers.Server](k.found).fetch(ctx, serverID)
	if err != nil || v == nil || v.LaunchedAt.IsZero() {
		return nil, err
	}
	key, _ := k.mark.read(v.Metadata[markItem])
	for _, attached := range v.AttachedVolumes {
		if seen[attached.ID] || k.found.object(attached.ID) != nil {
			continue
		}
		seen[attached.ID] = true
		if k.cinder.client == nil {
			return nil, fmt.Errorf("it has volume %s, and Cinder did not answer: try again, or detach the volume first", attached.ID)
		}
		volume, err := k.volumes.table.fetch(ctx, attached.ID)
		if err != nil {
			return nil, err
		}
		if volume == nil || !k.isForeign(v, volume) {
			continue
		}
		foreign = append(foreign, volume.ID)
		if k.wanted.byKey[key] != nil {
			if err := k.recordVolume(ctx, key, volume.ID); err != nil {
				return nil, fmt.Errorf("cannot note on volume %s that it is to be attached again: %w", volume.ID, err)
			}
		}
	}
	return foreign, nil
}

func (k *attachmentKind) recordVolume(ctx context.Context, server plan.Key, id string) error {
	if err := setVolumeItem(ctx, k.scope, id, attachToItem, k.mark.of(server)); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.moving[server] = append(k.moving[server], id)
	return nil
}

func (k *attachmentKind) forgetVolume(ctx context.Context, id string) error {
	return k.conn.Write(ctx, func() error {
		options := &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK, http.StatusNoContent}}
		_, err := k.cinder.client.Delete(ctx, k.cinder.client.ServiceURL("volumes", id, "metadata", attachToItem), options) //nolint:bodyclose // gophercloud closes it
		return session.IgnoreGone(err)
	})
}

// detachPerishable takes off the volumes among these that Nova would delete with the server.
func (k *attachmentKind) detachPerishable(ctx context.Context, serverID string, ids []string) error {
	for _, id := range ids {
		attachment, err := session.Fetch(ctx, k.conn, func() (*volumeattach.VolumeAttachment, error) {
			return volumeattach.Get(ctx, k.nova.at(perishableVersion), serverID, id).Extract()
		})
		perishable := err == nil && attachment.DeleteOnTermination != nil && *attachment.DeleteOnTermination
		if session.Is(err, http.StatusNotAcceptable) {
			// An older Nova takes that setting only when it makes a server, and muster never gives it.
			v := tableOf[servers.Server](k.found).row(serverID)
			perishable, err = v != nil && v.Metadata[takenOverItem] != "", nil
		}
		if perishable {
			err = k.volumes.detach(ctx, serverID, id)
		}
		err = session.IgnoreGone(err)
		if err != nil {
			return fmt.Errorf("cannot make sure that volume %s outlives it: %w", id, err)
		}
	}
	return nil
}

// secureVolumes sees to a server's foreign volumes until a read finds no more, and returns all that it saw.
func (k *attachmentKind) secureVolumes(ctx context.Context, id string) (map[string]bool, error) {
	seen := map[string]bool{}
	for {
		foreign, err := k.recordVolumes(ctx, id, seen)
		if err != nil || len(foreign) == 0 {
			return seen, err
		}
		if err := k.detachPerishable(ctx, id, foreign); err != nil {
			return nil, err
		}
	}
}

// deleteServer asks Nova to delete a server, and no volume of anyone else's with it.
func (k *attachmentKind) deleteServer(ctx context.Context, id string) error {
	seen, err := k.secureVolumes(ctx, id)
	if err != nil {
		return err
	}
	retrying := false
	err = k.conn.RetryOnConflict(ctx, func() (err error) {
		if retrying { // a volume may have come during the pause
			seen, err = k.secureVolumes(session.Once(ctx), id)
		}
		if err != nil {
			return err
		}
		retrying = true
		return tableOf[servers.Server](k.found).api().Delete(ctx, id)
	})
	if err != nil || k.request.Destroy {
		return err
	}
	// Nova takes no more volumes now, and may have taken one since the first look.
	_, err = k.recordVolumes(ctx, id, seen)
	return err
}

// reattachMoving gives a new server the volumes that this run took from its node, which the next list might leave out.
func (k *attachmentKind) reattachMoving(ctx context.Context, server plan.Key) error {
	k.mu.Lock()
	ids := k.moving[server]
	k.mu.Unlock()
	var failures []error
	for _, id := range ids {
		failures = append(failures, k.reattach(ctx, server, id))
	}
	return errors.Join(failures...)
}

func (k *attachmentKind) reattach(ctx context.Context, server plan.Key, id string) error {
	err := k.conn.RetryOnConflict(ctx, func() error { return k.attachIfFree(ctx, server, id) })
	if err != nil {
		return fmt.Errorf("cannot attach volume %s again: %w; to do without it, run: openstack volume unset --property %s %[1]s",
			id, err, attachToItem)
	}
	return k.forgetVolume(ctx, id)
}

// attachIfFree leaves alone a volume that its owner has deleted, or given to another server, meanwhile.
func (k *attachmentKind) attachIfFree(ctx context.Context, server plan.Key, id string) error {
	if _, err := k.volumes.poll.wait(ctx, id, volumeBusy); err != nil {
		return err
	}
	volume, err := k.volumes.table.get(ctx, id)
	if err != nil || volume == nil || volume.Metadata[attachToItem] != k.mark.of(server) {
		return err
	}
	serverID, nova := k.found.id(server), k.nova.client
	if volume.Multiattach {
		nova = k.nova.at(multiattachVersion)
	}
	for _, attachment := range volume.Attachments {
		if attachment.ServerID == serverID {
			return nil
		}
		if !volume.Multiattach {
			holder, err := tableOf[servers.Server](k.found).get(ctx, attachment.ServerID)
			if holder != nil {
				return nil
			}
			return cmp.Or(err, fmt.Errorf("it is still attached to server %s, which is gone", attachment.ServerID))
		}
	}
	if err := volumeattach.Create(ctx, nova, serverID, volumeattach.CreateOpts{VolumeID: id}).Err; err != nil {
		return err
	}
	_, err = k.volumes.await(ctx, id, volumeBusy, volumeInUse)
	return err
}
