package openstack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

const (
	kindVolume = plan.Volume

	volumeAvailable = "available"
	volumeInUse     = "in-use"
	volumeDeleting  = "deleting"
	volumeError     = "error"
	// sizeItem records the size that was asked for. A back end may round it up, or someone may extend the volume.
	sizeItem = ownPrefix + "size"
	// zoneItem records the zone that the file gave a volume. Cinder may be set to use its default zone in place of one that it lacks.
	zoneItem = ownPrefix + "zone"
	// growAttachedVersion is the Cinder version that can extend a volume which is in use.
	growAttachedVersion = "3.42"
)

var (
	quotaVolumes   = quota{"volumes", session.Cinder, "maxTotalVolumes", "totalVolumesUsed", 0}
	quotaGigabytes = quota{"volume space (GB)", session.Cinder, "maxTotalVolumeGigabytes", "totalGigabytesUsed", 0}
)

func volumeBusy(status string) bool {
	return slices.Contains([]string{"creating", "downloading", "extending", "reserved", "attaching", "detaching", volumeDeleting}, status)
}

// volumeChanging leaves out the states that wait for Nova.
func volumeChanging(status string) bool {
	return status == "creating" || status == "downloading" || status == "extending"
}

// volumeKind makes each node's volumes.
type volumeKind struct {
	*scope
	table *table[volumes.Volume]
	poll  *poller
	// zones is empty where Cinder does not tell them.
	zones []string
	// keys has, by node, those of the volumes that exist or are wanted. One may be there twice.
	keys map[string][]plan.Key
}

func newVolumes(s *scope) *volumeKind {
	k := &volumeKind{scope: s, keys: map[string][]plan.Key{}}
	k.table = declare(&table[volumes.Volume]{service: s.cinder, path: "volumes", detailed: true, nodeKinds: []string{kindVolume},
		identify: func(v *volumes.Volume) identity { return identity{v.ID, v.Name, v.Metadata[markItem]} }})
	k.poll = &poller{interval: s.options.Poll, conn: s.conn, list: k.statuses, get: k.status}
	return k
}

func (k *volumeKind) list(ctx context.Context) error {
	data := slices.ContainsFunc(k.nodes, func(n cluster.Node) bool { return len(n.Role.AllVolumes()) > 0 })
	boot := slices.ContainsFunc(k.nodes, func(n cluster.Node) bool { return n.Role.BootVolume.Size > 0 })
	listZones := func(ctx context.Context) (err error) {
		if data && !k.request.Destroy && k.cinder.connect(ctx) == nil { // the table reports that error
			k.zones, _, err = k.cinder.zones(ctx, "Cinder's availability zones")
		}
		return err
	}
	load := func(ctx context.Context) error { return together(ctx, k.table.load, listZones) }
	return k.cinder.loadOptional(ctx, load, data || boot, "remove volume, volumes and bootVolume from the roles", kindVolume)
}

// statuses covers new volumes, which is when many wait together. Cinder has no filter by id, but those are the newest.
func (k *volumeKind) statuses(ctx context.Context, awaited map[string]string) (map[string]string, error) {
	statuses := map[string]string{}
	// The state that comes first is listed first, so that a volume which is made between the two calls is in both, not in neither.
	for _, status := range []string{"creating", volumeAvailable} {
		query := url.Values{"status": {status}, "sort": {"created_at:desc"}, "limit": {strconv.Itoa(len(awaited) + k.spec.Parallelism)}}
		if err := listStatus(ctx, k.cinder, "volumes", query, statuses); err != nil {
			return nil, err
		}
	}
	return statuses, nil
}

func (k *volumeKind) status(ctx context.Context, id string) (string, error) {
	v, err := k.table.fetch(ctx, id)
	if v == nil {
		return gone, err
	}
	return v.Status, err
}

// await waits while the volume is busy, and fails unless it ends in one of the wanted statuses.
func (k *volumeKind) await(ctx context.Context, id string, busy func(string) bool, wanted ...string) (string, error) {
	status, err := k.poll.wait(ctx, id, busy)
	if err == nil && !slices.Contains(wanted, status) {
		err = fmt.Errorf("volume %s is %s, not %s: openstack volume message list may say why", id, status, wanted[0])
	}
	return status, err
}

func (k *volumeKind) describe() {
	for v, o := range k.table.owned(kindVolume) {
		size := v.Size
		if asked, err := strconv.Atoi(v.Metadata[sizeItem]); err == nil {
			size = min(size, asked)
		}
		o.Fields = []plan.Field{field("name", v.Name), field("size", strconv.Itoa(size)), field("type", v.VolumeType), field("zone", v.AvailabilityZone)}
		o.Precious, o.inUse, o.created = true, len(v.Attachments) > 0, v.CreatedAt
		o.cost = usage{quotaVolumes: 1, quotaGigabytes: v.Size}
		o.size = size
		k.keys[o.Node] = append(k.keys[o.Node], o.Key)
		switch {
		case v.Status == volumeDeleting:
			o.Broken, o.Precious = "is being deleted", false
		case v.Status == volumeError && !o.inUse:
			o.Broken = "is in the state error"
		case volumeChanging(v.Status):
			o.Unfinished = "is still " + v.Status
		}
		o.remove = func(ctx context.Context) error { return k.remove(ctx, v.ID) }
	}
}

func (k *volumeKind) wantFor(node cluster.Node) error {
	for _, spec := range node.Role.AllVolumes() {
		k.wantVolume(node, spec)
	}
	return nil
}

func (k *volumeKind) wantVolume(node cluster.Node, spec cluster.NamedVolume) {
	key, name := plan.VolumeKey(node.Name, spec.Name), node.Name+"-"+spec.Name
	k.keys[node.Name] = append(k.keys[node.Name], key)
	size := field("size", strconv.Itoa(spec.Size))
	current, _ := strconv.Atoi(k.found.has(key, "size")) // 0 when there is no volume yet
	size.Fixed = spec.Size < current
	w := k.wanted.add(key, field("name", name), size)
	w.cost = usage{quotaVolumes: 1, quotaGigabytes: spec.Size}
	// Cinder reports a type by name, so one given by id cannot be compared.
	if spec.Type != "" && uuid.Validate(spec.Type) != nil {
		w.Fields = append(w.Fields, fixed(field("type", spec.Type)))
	}
	options := volumes.CreateOpts{
		Name: name, Size: spec.Size, VolumeType: spec.Type, AvailabilityZone: k.wantZone(w, node, spec),
		Metadata: map[string]string{markItem: k.mark.of(key), sizeItem: size.Value},
	}
	w.obstacle = k.refuseReplacement(w, node.Role, spec.Name)
	if spec.Name == setting.DataVolume {
		maps.Copy(options.Metadata, k.design.Roles[node.Role.Name].VolumeMetadata)
	}
	if spec.Zone != "" {
		options.Metadata[zoneItem] = options.AvailabilityZone
	}
	w.create = func(ctx context.Context) (string, error) {
		id, err := k.create(ctx, key, options)
		if id == "" && spec.Zone == "" && options.AvailabilityZone != "" && session.Is(err, http.StatusBadRequest) {
			// The volume's type may be tied to other zones than the server's.
			anywhere := options
			anywhere.AvailabilityZone = ""
			return k.create(ctx, key, anywhere)
		}
		return id, err
	}
	w.update = func(ctx context.Context, id string) error {
		if err := k.mend(ctx, id, name, spec.Size); err != nil {
			return err
		}
		k.found.note(key, facts{size: spec.Size})
		return nil
	}
}

// refuseReplacement keeps a slip in an entry of volumes from emptying it under its mount. The key volume allows that, with consent.
func (k *volumeKind) refuseReplacement(w *want, role *cluster.Role, name string) error {
	kept, at := k.found.kept[w.Key], role.VolumeIndex(name)
	if kept == nil || kept.Broken != "" || at < 0 {
		return nil
	}
	for _, f := range w.Fields {
		has := k.found.has(w.Key, f.Name)
		if !f.Fixed || has == f.Value {
			continue
		}
		change := fmt.Sprintf("change the %s of volume %s from %q to %q", f.Name, name, has, f.Value)
		if f.Name == "size" {
			change = fmt.Sprintf("shrink volume %s from %s to %s GB", name, has, f.Value)
		}
		return atKey(k.spec, role, fmt.Sprintf("volumes[%d].%s", at, f.Name),
			fmt.Errorf("cannot %s: put that back, or add a volume with another name and copy the data to it", change))
	}
	return nil
}

// create removes a volume that could not be made, as later it could not be told from one that holds data.
func (k *volumeKind) create(ctx context.Context, key plan.Key, options volumes.CreateOpts) (string, error) {
	id, err := k.table.createID(ctx, key, func() (*volumes.Volume, error) { return volumes.Create(ctx, k.cinder.client, options, nil).Extract() })
	if err != nil {
		return "", err
	}
	status, err := k.await(ctx, id, volumeChanging, volumeAvailable)
	if status == volumeError && k.remove(ctx, id) == nil {
		return "", err
	}
	k.found.note(key, facts{size: options.Size})
	return id, err
}

func (k *volumeKind) mend(ctx context.Context, id, name string, size int) error {
	if _, err := k.poll.wait(ctx, id, func(status string) bool { return volumeChanging(status) || status == "detaching" }); err != nil {
		return err
	}
	growing := false
	err := k.conn.Write(ctx, func() error {
		current, err := k.table.current(ctx, id)
		if err != nil {
			return err
		}
		if current.Size >= size || current.Status == "extending" {
			return nil
		}
		client := k.cinder.client
		if current.Status == volumeInUse {
			client = k.cinder.at(growAttachedVersion)
		}
		growing = true
		return volumes.ExtendSize(ctx, client, id, volumes.ExtendSizeOpts{NewSize: size}).Err
	})
	if session.Is(err, http.StatusBadRequest) { // Cinder says so when an earlier call has taken effect since the look
		if current, _ := k.table.fetch(ctx, id); current != nil && (current.Size >= size || current.Status == "extending") {
			err = nil
		}
	}
	if err == nil && growing {
		_, err = k.await(ctx, id, volumeChanging, volumeAvailable, volumeInUse)
	}
	if err != nil {
		return err
	}
	if err := setVolumeItem(ctx, k.scope, id, sizeItem, strconv.Itoa(size)); err != nil {
		return err
	}
	return k.conn.Write(ctx, func() error {
		return volumes.Update(ctx, k.cinder.client, id, volumes.UpdateOpts{Name: &name}).Err
	})
}

// setVolumeItem leaves a volume's other items as they are.
func setVolumeItem(ctx context.Context, k *scope, id, key, value string) error {
	address, body := k.cinder.client.ServiceURL("volumes", id, "metadata"), map[string]any{"metadata": map[string]string{key: value}}
	return k.conn.Write(ctx, func() error {
		options := &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK}}
		_, err := k.cinder.client.Post(ctx, address, body, nil, options) //nolint:bodyclose // gophercloud closes it
		return err
	})
}

// attach gives a volume to one of the cluster's servers, and waits until it is in use.
func (k *volumeKind) attach(ctx context.Context, serverID, id string) error {
	err := k.conn.RetryOnConflict(ctx, func() error {
		return volumeattach.Create(ctx, k.nova.client, serverID, volumeattach.CreateOpts{VolumeID: id}).Err
	})
	// Nova answers 400 when an earlier call has taken effect, or is still at work.
	if err != nil && !session.Is(err, http.StatusBadRequest) {
		return err
	}
	if _, waitErr := k.await(ctx, id, volumeBusy, volumeInUse); waitErr != nil || err == nil {
		return cmp.Or(err, waitErr)
	}
	current, _ := k.table.fetch(ctx, id) // without it, Nova's refusal stands
	if current != nil && slices.ContainsFunc(current.Attachments, func(a volumes.Attachment) bool { return a.ServerID == serverID }) {
		return nil
	}
	return err
}

// detach takes a volume from one of the cluster's servers, and waits until it is free.
func (k *volumeKind) detach(ctx context.Context, serverID, id string) error {
	err := k.conn.RetryOnConflict(ctx, func() error { return session.IgnoreGone(volumeattach.Delete(ctx, k.nova.client, serverID, id).Err) })
	// Nova answers 400 when an earlier call is still at work.
	if status, _ := k.status(ctx, id); err != nil && (!session.Is(err, http.StatusBadRequest) || status == volumeInUse) {
		return err
	}
	_, err = k.await(ctx, id, volumeBusy, volumeAvailable, gone)
	return err
}

func (k *volumeKind) remove(ctx context.Context, id string) error {
	current, err := k.table.fetch(ctx, id)
	if err == nil && current != nil && volumeBusy(current.Status) {
		_, err = k.poll.wait(ctx, id, volumeBusy)
		if err == nil {
			current, err = k.table.fetch(ctx, id)
		}
	}
	if err != nil || current == nil {
		return err
	}
	for _, attachment := range current.Attachments {
		if k.found.object(attachment.ServerID) == nil {
			return fmt.Errorf("it is attached to server %s, which is not the cluster's: detach it first", attachment.ServerID)
		}
		if err := k.detach(ctx, attachment.ServerID, id); err != nil {
			return err
		}
	}
	if err := k.table.remove(ctx, id); err != nil {
		// Cinder answers 400 when an earlier call is still at work.
		if status, statusErr := k.status(ctx, id); statusErr != nil || (status != volumeDeleting && status != gone) {
			return err
		}
	}
	_, err = k.await(ctx, id, volumeBusy, gone)
	return err
}

// cinderLacks is false where Cinder does not tell its zones.
func (k *volumeKind) cinderLacks(zone string) bool {
	return len(k.zones) > 0 && !slices.Contains(k.zones, zone)
}

// zoneByIndex gives the nodes of a role its zones in turn.
func zoneByIndex(zones []string, node cluster.Node) string {
	if len(zones) == 0 {
		return ""
	}
	return zones[node.Index%len(zones)]
}

// serverZone returns the zone that a node's server is to be in or, if the file names none, the one that it is in.
func (k *volumeKind) serverZone(node cluster.Node) string {
	if zone, _, _ := strings.Cut(zoneByIndex(node.Role.AvailabilityZone, node), ":"); zone != "" {
		return zone
	}
	return k.found.has(keyOf(plan.Server, node.Name), "availabilityZone")
}

// wantZone gives a volume its zone, and returns the one to ask Cinder for, which may be none.
//
// A volume follows its server, since a cloud with cross_az_attach off attaches no other. But only the file's own word
// replaces one, and only where the new one could end up elsewhere than the old.
func (k *volumeKind) wantZone(w *want, node cluster.Node, spec cluster.NamedVolume) string {
	kept := k.found.kept[w.Key]
	zone := zoneByIndex(spec.Volume().Zones(), node)
	if zone == "" {
		zone = k.serverZone(node)
		if k.cinderLacks(zone) {
			return ""
		}
		if kept == nil && zone != "" {
			w.Fields = append(w.Fields, field("zone", zone))
		}
		return zone
	}
	if kept == nil || (k.table.own[kept.ID].Metadata[zoneItem] != zone && !k.cinderLacks(zone)) {
		w.Fields = append(w.Fields, fixed(field("zone", zone)))
	}
	return zone
}

// notes tells of zones that Cinder lacks, and of new servers whose volumes stay in another zone.
func (k *volumeKind) notes(changes []plan.Change) (notes []string) {
	made := map[plan.Key]bool{}
	for _, change := range changes {
		made[change.Key] = made[change.Key] || change.Action == plan.Create || change.Action == plan.Replace
	}
	for _, node := range k.nodes {
		for _, spec := range node.Role.AllVolumes() {
			notes = append(notes, k.zoneNotes(node, spec, made)...)
		}
	}
	return notes
}

func (k *volumeKind) zoneNotes(node cluster.Node, spec cluster.NamedVolume, made map[plan.Key]bool) (notes []string) {
	volume, noun := plan.VolumeKey(node.Name, spec.Name), "volume"
	if k.wanted.byKey[volume] == nil {
		return nil
	}
	if len(node.Role.Volumes) > 0 {
		noun += " " + spec.Name
	}
	if zone := zoneByIndex(spec.Volume().Zones(), node); zone != "" && k.cinderLacks(zone) {
		notes = append(notes, fmt.Sprintf("Cinder has no zone %q, only %q: the volumes of role %s stay where they are, "+
			"and it refuses a new one or puts it in its default zone.", zone, k.zones, node.Role.Name))
	}
	has, zone := k.found.has(volume, "zone"), k.serverZone(node)
	moves := made[keyOf(plan.Server, node.Name)] && zone != k.found.has(keyOf(plan.Server, node.Name), "availabilityZone")
	if moves && !made[volume] && has != zone && slices.Contains(k.zones, zone) {
		notes = append(notes, fmt.Sprintf("The new server of %s is in zone %s, and its %s stays in %s. "+
			"A cloud that attaches no volume across zones refuses that server.", node.Name, zone, noun, has))
	}
	return notes
}
