package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

const (
	volumeAvailable = "available"
	volumeInUse     = "in-use"
	volumeDeleting  = "deleting"
	volumeError     = "error"
	// sizeItem records the size that was asked for. A back end may round it up, or someone may extend the volume.
	sizeItem = ownPrefix + "size"
	// growAttachedVersion is the Cinder version that can extend a volume which is in use.
	growAttachedVersion = "3.42"
)

func volumeBusy(status string) bool {
	return slices.Contains([]string{"creating", "downloading", "extending", "reserved", "attaching", "detaching", volumeDeleting}, status)
}

// volumeChanging leaves out the states that wait for Nova.
func volumeChanging(status string) bool {
	return status == "creating" || status == "downloading" || status == "extending"
}

func (s *survey) volumeStatuses(ctx context.Context) (map[string]string, error) {
	rows, err := s.volumes.list(ctx)
	statuses := map[string]string{}
	for _, v := range rows {
		statuses[v.ID] = v.Status
	}
	return statuses, err
}

func (s *survey) volumeStatus(ctx context.Context, id string) (string, error) {
	v, err := s.volumes.fetch(ctx, id)
	if v == nil {
		return gone, err
	}
	return v.Status, err
}

// awaitVolume waits while the volume is busy, and fails unless it ends in one of the wanted statuses.
func (s *survey) awaitVolume(ctx context.Context, id string, busy func(string) bool, wanted ...string) (string, error) {
	status, err := s.volumePoll.wait(ctx, id, busy)
	if err == nil && !slices.Contains(wanted, status) {
		err = fmt.Errorf("volume %s is %s, not %s: openstack volume message list may say why", id, status, wanted[0])
	}
	return status, err
}

func (s *survey) haveVolumes() {
	for v, o := range s.volumes.owned() {
		size := v.Size
		if asked, err := strconv.Atoi(v.Metadata[sizeItem]); err == nil {
			size = min(size, asked)
		}
		o.Fields = []plan.Field{field("name", v.Name), field("size", strconv.Itoa(size)), field("type", v.VolumeType), field("zone", v.AvailabilityZone)}
		o.Precious, o.inUse, o.created = true, len(v.Attachments) > 0, v.CreatedAt
		o.cost = usage{quotaVolumes: 1, quotaGigabytes: v.Size}
		o.size, o.askedZone = size, v.Metadata[zoneItem]
		switch {
		case v.Status == volumeDeleting:
			o.Broken, o.Precious = "is being deleted", false
		case v.Status == volumeError && !o.inUse:
			o.Broken = "is in the state error"
		case volumeChanging(v.Status):
			o.Unfinished = "is still " + v.Status
		}
		o.remove = func(ctx context.Context) error { return s.removeVolume(ctx, v.ID) }
	}
}

// wantVolume returns nothing for a node with ephemeral storage.
func (s *survey) wantVolume(node cluster.Node) []ref {
	spec := node.Role.Volume
	if spec.Size == 0 {
		return nil
	}
	key, name := keyOf(kindVolume, node.Name), node.Name+"-data"
	size := field("size", strconv.Itoa(spec.Size))
	current, _ := strconv.Atoi(s.has(key, "size")) // 0 when there is no volume yet
	size.Fixed = spec.Size < current
	w := s.want(key, field("name", name), size)
	w.cost = usage{quotaVolumes: 1, quotaGigabytes: spec.Size}
	// Cinder reports a type by name, so one given by id cannot be compared.
	if spec.Type != "" && uuid.Validate(spec.Type) != nil {
		w.Fields = append(w.Fields, fixed(field("type", spec.Type)))
	}
	options := volumes.CreateOpts{
		Name: name, Size: spec.Size, VolumeType: spec.Type, AvailabilityZone: s.wantVolumeZone(w, node),
		Metadata: map[string]string{markItem: s.mark.of(key), sizeItem: size.Value, "purpose": "openshift_docker_storage"},
	}
	if spec.Zone != "" {
		options.Metadata[zoneItem] = options.AvailabilityZone
	}
	w.create = func(ctx context.Context) (string, error) {
		id, err := s.createVolume(ctx, key, options)
		if id == "" && spec.Zone == "" && options.AvailabilityZone != "" && session.Is(err, http.StatusBadRequest) {
			// The volume's type may be tied to other zones than the server's.
			anywhere := options
			anywhere.AvailabilityZone = ""
			return s.createVolume(ctx, key, anywhere)
		}
		return id, err
	}
	w.update = func(ctx context.Context, id string) error {
		if err := s.mendVolume(ctx, id, name, spec.Size); err != nil {
			return err
		}
		s.note(key, facts{size: spec.Size})
		return nil
	}
	return []ref{{key: key}}
}

// createVolume removes a volume that could not be made, as later it could not be told from one that holds data.
func (s *survey) createVolume(ctx context.Context, key plan.Key, options volumes.CreateOpts) (string, error) {
	id, err := s.volumes.createID(ctx, key, func() (*volumes.Volume, error) { return volumes.Create(ctx, s.cinder, options, nil).Extract() })
	if err != nil {
		return "", err
	}
	status, err := s.awaitVolume(ctx, id, volumeChanging, volumeAvailable)
	if status == volumeError && s.removeVolume(ctx, id) == nil {
		return "", err
	}
	s.note(key, facts{size: options.Size})
	return id, err
}

func (s *survey) mendVolume(ctx context.Context, id, name string, size int) error {
	if _, err := s.volumePoll.wait(ctx, id, func(status string) bool { return volumeChanging(status) || status == "detaching" }); err != nil {
		return err
	}
	growing := false
	err := s.conn.Write(ctx, func() error {
		current, err := s.volumes.get(ctx, id)
		if err != nil || current == nil {
			return cmp.Or(err, errVanished)
		}
		if current.Size >= size || current.Status == "extending" {
			return nil
		}
		client := s.cinder
		if current.Status == volumeInUse {
			client = atVersion(client, growAttachedVersion)
		}
		growing = true
		return volumes.ExtendSize(ctx, client, id, volumes.ExtendSizeOpts{NewSize: size}).Err
	})
	if err == nil && growing {
		_, err = s.awaitVolume(ctx, id, volumeChanging, volumeAvailable, volumeInUse)
	}
	if err != nil {
		return err
	}
	if err := s.setVolumeItem(ctx, id, sizeItem, strconv.Itoa(size)); err != nil {
		return err
	}
	return s.conn.Write(ctx, func() error {
		return volumes.Update(ctx, s.cinder, id, volumes.UpdateOpts{Name: &name}).Err
	})
}

// detachVolume takes a volume from one of the cluster's servers, and waits until it is free.
func (s *survey) detachVolume(ctx context.Context, serverID, id string) error {
	err := s.conn.Insist(ctx, func() error { return session.IgnoreGone(volumeattach.Delete(ctx, s.nova, serverID, id).Err) })
	// Nova answers 400 when an earlier call is still at work.
	if status, _ := s.volumeStatus(ctx, id); err != nil && (!session.Is(err, http.StatusBadRequest) || status == volumeInUse) {
		return err
	}
	_, err = s.awaitVolume(ctx, id, volumeBusy, volumeAvailable, gone)
	return err
}

func (s *survey) removeVolume(ctx context.Context, id string) error {
	current, err := s.volumes.fetch(ctx, id)
	if err == nil && current != nil && volumeBusy(current.Status) {
		if _, err = s.volumePoll.wait(ctx, id, volumeBusy); err == nil {
			current, err = s.volumes.fetch(ctx, id)
		}
	}
	if err != nil || current == nil {
		return err
	}
	for _, attachment := range current.Attachments {
		if s.object(attachment.ServerID) == nil {
			return fmt.Errorf("it is attached to server %s, which is not the cluster's: detach it first", attachment.ServerID)
		}
		if err := s.detachVolume(ctx, attachment.ServerID, id); err != nil {
			return err
		}
	}
	if err := s.volumes.remove(ctx, id); err != nil {
		// Cinder answers 400 when an earlier call is still at work.
		if status, statusErr := s.volumeStatus(ctx, id); statusErr != nil || (status != volumeDeleting && status != gone) {
			return err
		}
	}
	_, err = s.awaitVolume(ctx, id, volumeBusy, gone)
	return err
}
