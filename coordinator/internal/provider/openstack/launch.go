package openstack

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/attachinterfaces"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/retry"
)

// launchAttempts bounds how often one task makes a server that goes to ERROR.
const launchAttempts = 3

// serverStatuses uses the lists that hold only ids: a detailed one costs Nova and Neutron far more.
// BUILD comes first, so that a server which finishes between the two calls is in both, not in neither.
func (s *survey) serverStatuses(ctx context.Context) (map[string]string, error) {
	type summary struct {
		ID string `json:"id"`
	}
	statuses := map[string]string{}
	for _, status := range []string{serverBuilding, serverActive} {
		rows, err := collection[summary](s.nova, "servers").List(ctx, url.Values{"status": {status}})
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			statuses[row.ID] = status
		}
	}
	return statuses, nil
}

func (s *survey) serverStatus(ctx context.Context, id string) (string, error) {
	v, err := s.servers.fetch(ctx, id)
	if v == nil || v.Status == "DELETED" {
		return gone, err
	}
	if v.Status == serverError && v.TaskState == "deleting" {
		return v.TaskState, err
	}
	return v.Status, err
}

// launch leaves its last server in ERROR in place, for the operator to look at.
func (s *survey) launch(ctx context.Context, spec serverSpec, boot provider.BootFunc) (string, error) {
	start, err := boot(spec.node.Name)
	if err != nil {
		return "", err
	}
	version, _ := microversionFor(plan.Server, spec.node.Role)
	options, hints := s.launchOptions(spec, start)
	backoff := retry.Backoff{First: 8 * s.options.Pause, Max: 64 * s.options.Pause}
	// A volume that the survey saw may still be coming off the node's last server.
	reused := s.kept[keyOf(kindVolume, spec.node.Name)] != nil
	for attempt := 1; ; attempt++ {
		var made *servers.Server
		var err error
		if len(spec.volumes) > 0 && (reused || attempt > 1) {
			made, err = s.awaitDataVolume(ctx, spec)
		}
		if made == nil && err == nil {
			made, _, err = s.servers.create(ctx, spec.key, func() (*servers.Server, error) {
				return servers.Create(ctx, atVersion(s.nova, version), options, hints).Extract()
			})
		}
		if err != nil {
			return "", err
		}
		// Only a server that was found has metadata. An earlier life's create may have landed late.
		id, failed := made.ID, made
		if life, found := made.Metadata[generationItem]; found && life != fmt.Sprint(start.Config.Generation) {
			err = errors.New("a server that was made for an earlier life of the node is in the way: run apply again")
		} else {
			s.setID(spec.key, id)
			s.note(spec.key, facts{state: provider.Building})
			failed, err = s.awaitServer(ctx, spec.key, id)
			if err == nil {
				return id, s.reattachMoving(ctx, spec.key)
			}
			if failed == nil {
				return id, err
			}
		}
		if attempt == launchAttempts {
			return id, fmt.Errorf("%w (tried %d times)", err, attempt)
		}
		if err := s.removeServer(ctx, failed); err != nil {
			return id, err
		}
		s.setID(spec.key, "")
		s.note(spec.key, facts{})
		if err := backoff.Wait(ctx); err != nil {
			return "", err
		}
	}
}

// awaitDataVolume waits for the node's volume to come free. If a create that seemed to fail has taken it, it returns that server.
func (s *survey) awaitDataVolume(ctx context.Context, spec serverSpec) (late *servers.Server, err error) {
	for {
		look := time.Now().Add(60 * s.options.Pause)
		status, waitErr := s.awaitVolume(ctx, s.resolve(spec.volumes[0]),
			func(status string) bool { return volumeBusy(status) && time.Now().Before(look) }, volumeAvailable)
		if waitErr == nil || status == "" {
			return nil, waitErr
		}
		err = s.conn.Read(ctx, func() (err error) {
			late, err = s.servers.find(ctx, spec.key)
			return err
		})
		if late != nil || err != nil {
			return late, err
		} else if !volumeBusy(status) {
			return nil, waitErr
		}
	}
}

func (s *survey) launchOptions(spec serverSpec, start provider.Boot) (servers.CreateOptsBuilder, servers.SchedulerHintOpts) {
	role, recipe := spec.node.Role, spec.recipe
	options := servers.CreateOpts{
		Name: spec.node.Name, ImageRef: recipe.image.ID, FlavorRef: recipe.flavor.ID, AvailabilityZone: spec.zone, Metadata: maps.Clone(spec.metadata),
		// gophercloud guesses whether user-data is base64 already, and cannot be wrong about this.
		UserData: base64.StdEncoding.AppendEncode(nil, start.UserData),
	}
	maps.Copy(options.Metadata, spec.own)
	maps.Copy(options.Metadata, spec.keysRecord())
	options.Metadata[generationItem] = fmt.Sprint(start.Config.Generation)
	if role.ConfigDrive {
		options.ConfigDrive = new(true)
	}
	var networks []servers.Network
	for _, port := range spec.ports {
		networks = append(networks, servers.Network{Port: s.resolve(port)})
	}
	options.Networks = networks

	// The data volume is there from the first boot. Naming the root disk too keeps that one first.
	root := servers.BlockDevice{SourceType: servers.SourceImage, UUID: recipe.image.ID, DestinationType: servers.DestinationLocal, DeleteOnTermination: true}
	if boot := role.BootVolume; boot.Size > 0 {
		options.ImageRef, root.DestinationType, root.VolumeSize, root.VolumeType = "", servers.DestinationVolume, boot.Size, boot.Type
	}
	if role.BootVolume.Size > 0 || len(spec.volumes) > 0 {
		options.BlockDevice = []servers.BlockDevice{root}
	}
	for _, volume := range spec.volumes {
		options.BlockDevice = append(options.BlockDevice,
			servers.BlockDevice{SourceType: servers.SourceVolume, UUID: s.resolve(volume), DestinationType: servers.DestinationVolume, BootIndex: -1})
	}

	hints := servers.SchedulerHintOpts{Group: s.resolve(recipe.serverGroup), AdditionalProperties: map[string]any{}}
	for name, value := range spec.hints {
		hints.AdditionalProperties[name] = value
	}
	return keypairs.CreateOptsExt{CreateOptsBuilder: options, KeyName: recipe.keyPair.id}, hints
}

// awaitServer waits for a build to end. If it ends in ERROR, the server comes with the error.
func (s *survey) awaitServer(ctx context.Context, key plan.Key, id string) (*servers.Server, error) {
	status, err := s.serverPoll.wait(ctx, id, func(status string) bool { return status == serverBuilding })
	switch {
	case err != nil || status == gone:
		return nil, cmp.Or(err, errVanished)
	case status != serverError:
		s.note(key, factsOf(&servers.Server{Status: status}))
		return nil, nil
	}
	failed, err := s.servers.fetch(ctx, id)
	if err != nil || failed == nil {
		return nil, cmp.Or(err, errVanished)
	}
	s.note(key, factsOf(failed))
	return failed, fmt.Errorf("it went to ERROR: %s", factsOf(failed).fault)
}

func (s *survey) removeServer(ctx context.Context, v *servers.Server) error {
	if v.Status != serverSoftDeleted {
		if err := s.deleteServer(ctx, v.ID); err != nil {
			return err
		}
	}
	going := func(status string) bool { return status != gone && status != serverError }
	status, err := s.serverPoll.wait(ctx, v.ID, func(status string) bool { return going(status) && status != serverSoftDeleted })
	if status == serverSoftDeleted {
		// A cloud that keeps deleted servers for a while keeps their ports and volumes too.
		if err = s.conn.Insist(ctx, func() error { return session.IgnoreGone(servers.ForceDelete(ctx, s.nova, v.ID).Err) }); err == nil {
			status, err = s.serverPoll.wait(ctx, v.ID, going)
		}
	}
	if status == serverError {
		return fmt.Errorf("it went to ERROR instead: openstack server show %s has the fault", v.ID)
	}
	if err != nil || v.Metadata[ownPrefix+"bootVolume"] == "" || s.cinder == nil {
		return err
	}
	// Nova has told Cinder to delete the root disk. Until that is done, it counts against the quota.
	for _, attached := range v.AttachedVolumes {
		if _, err := s.volumePoll.wait(ctx, attached.ID, func(status string) bool { return status == volumeDeleting }); err != nil {
			return err
		}
	}
	return nil
}

// mendServer only attaches. A port or volume that is no longer wanted comes off when it is deleted.
func (s *survey) mendServer(ctx context.Context, id string, spec serverSpec) error {
	if s.kept[spec.key].state == provider.Building {
		if _, err := s.awaitServer(ctx, spec.key, id); err != nil {
			return err
		}
	}
	attaching := false
	err := s.conn.Insist(ctx, func() error {
		current, err := s.servers.get(ctx, id)
		if err != nil || current == nil {
			return cmp.Or(err, errVanished)
		}
		if err := cmp.Or(s.mendLabels(ctx, current, spec), s.attachPorts(ctx, id, spec.ports)); err != nil {
			return err
		}
		for _, volume := range s.resolveAll(spec.volumes) {
			if !slices.ContainsFunc(current.AttachedVolumes, func(a servers.AttachedVolume) bool { return a.ID == volume }) {
				attaching = true
				return volumeattach.Create(ctx, s.nova, id, volumeattach.CreateOpts{VolumeID: volume}).Err
			}
		}
		return nil
	})
	if err == nil && attaching {
		_, err = s.awaitVolume(ctx, s.resolve(spec.volumes[0]), volumeBusy, volumeInUse)
	}
	return err
}

func (s *survey) mendLabels(ctx context.Context, current *servers.Server, spec serverSpec) error {
	if current.Name != spec.node.Name {
		if err := servers.Update(ctx, s.nova, current.ID, servers.UpdateOpts{Name: spec.node.Name}).Err; err != nil {
			return err
		}
	}
	return s.mendMetadata(ctx, current, spec)
}

func (s *survey) attachPorts(ctx context.Context, serverID string, wanted []ref) error {
	for _, r := range wanted {
		id := s.resolve(r)
		if kept := s.kept[r.key]; kept != nil && kept.ID == id && s.has(r.key, "device") == serverID {
			continue
		}
		current, err := s.ports.get(ctx, id)
		if err != nil || current == nil {
			return cmp.Or(err, errVanished)
		}
		if current.DeviceID != serverID {
			if err := attachinterfaces.Create(ctx, s.nova, serverID, attachinterfaces.CreateOpts{PortID: id}).Err; err != nil {
				return err
			}
		}
	}
	return nil
}

// detachPort has Nova unplug a port of one of the cluster's servers, which deleting the port does not do on every cloud.
func (s *survey) detachPort(ctx context.Context, serverID, portID string) error {
	if s.object(serverID) == nil {
		return nil
	}
	return s.conn.Insist(ctx, func() error { return session.IgnoreGone(attachinterfaces.Delete(ctx, s.nova, serverID, portID).Err) })
}
