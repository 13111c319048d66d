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
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/attachinterfaces"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/retry"
)

// launchAttempts bounds how often one task makes a server that goes to ERROR.
const launchAttempts = 3

// statuses uses the lists that hold only ids: a detailed one costs Nova and Neutron far more. Nova has no filter by id for a member,
// but takes a regular expression for the name.
func (k *serverKind) statuses(ctx context.Context, awaited map[string]string) (map[string]string, error) {
	statuses, pattern := map[string]string{}, patternOf(slices.Collect(maps.Values(awaited)))
	// BUILD comes first, so that a server which finishes between the two calls is in both, not in neither.
	for _, status := range []string{serverBuilding, serverActive} {
		if err := listStatus(ctx, k.nova, "servers", url.Values{"status": {status}, "name": {pattern}}, statuses); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(slices.Collect(maps.Keys(awaited)), func(id string) bool { return statuses[id] == "" }) {
			break
		}
	}
	return statuses, nil
}

// patternOf matches some names and few others, by the characters that they have at each place. On MySQL, Nova takes a "|" for itself.
// A server that someone has given an unusual name is left out, and so is asked about by its id.
func patternOf(names []string) string {
	const usual = "abcdefghijklmnopqrstuvwxyz0123456789._-" // the hyphen has to come last in a class
	names = slices.DeleteFunc(names, func(name string) bool { return strings.Trim(name, usual) != "" })
	pattern := "^"
	for place := 0; ; place++ {
		class := strings.Map(func(c rune) rune {
			if slices.ContainsFunc(names, func(name string) bool { return place < len(name) && rune(name[place]) == c }) {
				return c
			}
			return -1
		}, usual)
		if class == "" {
			return pattern + "$"
		}
		pattern += "[" + class + "]"
		if slices.ContainsFunc(names, func(name string) bool { return len(name) <= place }) {
			pattern += "?"
		}
	}
}

func (k *serverKind) status(ctx context.Context, id string) (string, error) {
	v, err := k.table.fetch(ctx, id)
	if v == nil || v.Status == "DELETED" {
		return gone, err
	}
	if v.Status == serverError && v.TaskState == "deleting" {
		return v.TaskState, err
	}
	return v.Status, err
}

// launch leaves its last server in ERROR in place, for the operator to look at.
func (k *serverKind) launch(ctx context.Context, spec serverSpec, boot provider.BootFunc) (string, error) {
	start, err := boot(spec.node.Name)
	if err != nil {
		return "", err
	}
	options, hints := k.launchOptions(spec, start)
	backoff := retry.Backoff{First: 8 * k.options.Pause, Max: 64 * k.options.Pause}
	for attempt := 1; ; attempt++ {
		var made *servers.Server
		var err error
		for _, volume := range spec.volumes {
			// A volume that the survey saw may still be coming off the node's last server.
			if made == nil && err == nil && (k.found.kept[volume.key] != nil || attempt > 1) {
				made, err = k.awaitVolume(ctx, spec.key, volume)
			}
		}
		if made == nil && err == nil && attempt > 1 {
			// The last server may have failed because one that an earlier call made late has taken its ports.
			made, err = session.Fetch(ctx, k.conn, func() (*servers.Server, error) { return k.table.find(ctx, spec.key) })
		}
		if made == nil && err == nil {
			made, _, err = k.table.create(ctx, spec.key, func() (*servers.Server, error) {
				return servers.Create(ctx, k.nova.at(spec.version.number), options, hints).Extract()
			})
		}
		if err != nil {
			return "", err
		}
		// Only a server that was found has metadata. The create of an earlier generation may have landed late.
		id, failed := made.ID, made
		if generation, found := made.Metadata[generationItem]; found && generation != fmt.Sprint(start.Config.Generation) {
			err = errors.New("a server that was made for an earlier generation of the node is in the way: run apply again")
		} else {
			k.found.setID(spec.key, id)
			k.found.note(spec.key, facts{state: provider.Building})
			failed, err = k.awaitServer(ctx, spec.key, id)
			if err == nil {
				return id, k.attachments.reattachMoving(ctx, spec.key)
			}
			if failed == nil {
				return id, err
			}
		}
		if attempt == launchAttempts {
			return id, fmt.Errorf("%w (tried %d times)", err, attempt)
		}
		if err := k.removeServer(ctx, failed); err != nil {
			return id, err
		}
		k.found.setID(spec.key, "")
		k.found.note(spec.key, facts{})
		if err := backoff.Wait(ctx); err != nil {
			return "", err
		}
	}
}

// awaitVolume waits for a node's volume to come free. If a create that seemed to fail has taken it, it returns that server.
func (k *serverKind) awaitVolume(ctx context.Context, server plan.Key, volume ref) (late *servers.Server, err error) {
	for {
		look := time.Now().Add(60 * k.options.Pause)
		status, waitErr := k.volumes.await(ctx, k.found.resolve(volume),
			func(status string) bool { return volumeBusy(status) && time.Now().Before(look) }, volumeAvailable)
		if waitErr == nil || status == "" {
			return nil, waitErr
		}
		late, err = session.Fetch(ctx, k.conn, func() (*servers.Server, error) { return k.table.find(ctx, server) })
		if late != nil || err != nil {
			return late, err
		} else if !volumeBusy(status) {
			return nil, waitErr
		}
	}
}

func (k *serverKind) launchOptions(spec serverSpec, start provider.Boot) (servers.CreateOptsBuilder, servers.SchedulerHintOpts) {
	role, recipe := spec.node.Role, spec.recipe
	options := servers.CreateOpts{
		Name: spec.node.Name, ImageRef: recipe.image.ID, FlavorRef: recipe.flavor.ID, AvailabilityZone: spec.zone, Metadata: map[string]string{},
		// gophercloud guesses whether user-data is base64 already, and cannot be wrong about this.
		UserData: base64.StdEncoding.AppendEncode(nil, start.UserData),
	}
	maps.Copy(options.Metadata, spec.metadata)
	maps.Copy(options.Metadata, spec.own)
	maps.Copy(options.Metadata, spec.keysRecord())
	options.Metadata[generationItem] = fmt.Sprint(start.Config.Generation)
	if role.ConfigDrive {
		options.ConfigDrive = new(true)
	}
	var networks []servers.Network
	for _, port := range spec.ports {
		networks = append(networks, servers.Network{Port: k.found.resolve(port)})
	}
	options.Networks = networks

	// The volumes are there from the first boot. Naming the root disk too keeps that one first.
	root := servers.BlockDevice{SourceType: servers.SourceImage, UUID: recipe.image.ID, DestinationType: servers.DestinationLocal, DeleteOnTermination: true}
	if boot := role.BootVolume; boot.Size > 0 {
		options.ImageRef, root.DestinationType, root.VolumeSize, root.VolumeType = "", servers.DestinationVolume, boot.Size, boot.Type
	}
	if role.BootVolume.Size > 0 || len(spec.volumes) > 0 {
		options.BlockDevice = []servers.BlockDevice{root}
	}
	for _, volume := range spec.volumes {
		options.BlockDevice = append(options.BlockDevice,
			servers.BlockDevice{SourceType: servers.SourceVolume, UUID: k.found.resolve(volume), DestinationType: servers.DestinationVolume, BootIndex: -1})
	}

	hints := servers.SchedulerHintOpts{Group: k.found.resolve(recipe.serverGroup), AdditionalProperties: map[string]any{}}
	for name, value := range spec.hints {
		hints.AdditionalProperties[name] = value
	}
	return keypairs.CreateOptsExt{CreateOptsBuilder: options, KeyName: recipe.keyPair.id}, hints
}

// awaitServer waits for a build to end. If it ends in ERROR, the server comes with the error.
func (k *serverKind) awaitServer(ctx context.Context, key plan.Key, id string) (*servers.Server, error) {
	status, err := k.poll.waitFor(ctx, id, key.Name, func(status string) bool { return status == serverBuilding || status == serverRebuilding })
	switch {
	case err != nil || status == gone:
		return nil, cmp.Or(err, errVanished)
	case status != serverError:
		k.found.note(key, factsOf(&servers.Server{Status: status}))
		return nil, nil
	}
	failed, err := k.table.fetch(ctx, id)
	if err != nil || failed == nil {
		return nil, cmp.Or(err, errVanished)
	}
	k.found.note(key, factsOf(failed))
	return failed, fmt.Errorf("it went to ERROR: %s", factsOf(failed).fault)
}

func (k *serverKind) removeServer(ctx context.Context, v *servers.Server) error {
	if v.Status != serverSoftDeleted {
		if err := k.keepParts(ctx, v); err != nil {
			return err
		}
		if err := k.attachments.deleteServer(ctx, v.ID); err != nil {
			return err
		}
	}
	going := func(status string) bool { return status != gone && status != serverError }
	status, err := k.poll.waitFor(ctx, v.ID, v.Name, func(status string) bool { return going(status) && status != serverSoftDeleted })
	if status == serverSoftDeleted {
		// A cloud that keeps deleted servers for a while keeps their ports and volumes too.
		err = k.conn.RetryOnConflict(ctx, func() error { return session.IgnoreGone(servers.ForceDelete(ctx, k.nova.client, v.ID).Err) })
		if err == nil {
			status, err = k.poll.waitFor(ctx, v.ID, v.Name, going)
		}
	}
	if status == serverError {
		return fmt.Errorf("it went to ERROR instead: openstack server show %s has the fault", v.ID)
	}
	if err != nil || v.Metadata[ownPrefix+"bootVolume"] == "" || k.cinder.client == nil {
		return err
	}
	// Nova has told Cinder to delete the root disk. Until that is done, it counts against the quota.
	for _, attached := range v.AttachedVolumes {
		if _, err := k.volumes.poll.wait(ctx, attached.ID, func(status string) bool { return status == volumeDeleting }); err != nil {
			return err
		}
	}
	return nil
}

// mendServer only attaches. A port or volume that is no longer wanted comes off when it is deleted.
func (k *serverKind) mendServer(ctx context.Context, id string, spec serverSpec) error {
	if k.found.kept[spec.key].state == provider.Building {
		if _, err := k.awaitServer(ctx, spec.key, id); err != nil {
			return err
		}
	}
	var attached []servers.AttachedVolume
	err := k.conn.RetryOnConflict(ctx, func() error {
		current, err := k.table.current(ctx, id)
		if err != nil {
			return err
		}
		attached = current.AttachedVolumes
		return cmp.Or(k.mendLabels(ctx, current, spec), k.attachPorts(ctx, id, spec.ports))
	})
	for _, volume := range k.found.resolveAll(spec.volumes) {
		if err == nil && !slices.Contains(attached, servers.AttachedVolume{ID: volume}) {
			err = k.volumes.attach(ctx, id, volume)
		}
	}
	return err
}

func (k *serverKind) mendLabels(ctx context.Context, current *servers.Server, spec serverSpec) error {
	if current.Name != spec.node.Name {
		if err := servers.Update(ctx, k.nova.client, current.ID, servers.UpdateOpts{Name: spec.node.Name}).Err; err != nil {
			return err
		}
	}
	return k.mendMetadata(ctx, current, spec)
}

func (k *serverKind) attachPorts(ctx context.Context, serverID string, wanted []ref) error {
	for _, r := range wanted {
		id := k.found.resolve(r)
		if kept := k.found.kept[r.key]; kept != nil && kept.ID == id && k.found.has(r.key, "device") == serverID {
			continue
		}
		current, err := k.ports.table.current(ctx, id)
		if err != nil {
			return err
		}
		if current.DeviceID != serverID {
			if err := attachinterfaces.Create(ctx, k.nova.client, serverID, attachinterfaces.CreateOpts{PortID: id}).Err; err != nil {
				return err
			}
		}
	}
	return nil
}
