package openstack

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

const (
	serverActive      = "ACTIVE"
	serverBuilding    = "BUILD"
	serverError       = "ERROR"
	serverSoftDeleted = "SOFT_DELETED"
	serverOff         = "SHUTOFF"
	serverRebuilding  = "REBUILD"
	serverResizing    = "RESIZE"
	serverResized     = "VERIFY_RESIZE"

	metadataPrefix = "metadata."
	generationItem = ownPrefix + "generation"
	maxFault       = 400
)

var (
	quotaServers = quota{"servers", session.Nova, "maxTotalInstances", "totalInstancesUsed", 0}
	quotaCores   = quota{"cores", session.Nova, "maxTotalCores", "totalCoresUsed", 0}
	quotaRAM     = quota{"RAM (MB)", session.Nova, "maxTotalRAMSize", "totalRAMUsed", 0}
)

// recorded are the fields that are read from the item of the same name, after ownPrefix.
var recorded = []string{"bootVolume", "serverGroup", "schedulerHints"}

// serverParts are the kinds that a server is made from, or waits for.
type serverParts struct {
	routers      *routerKind
	keyPairs     *keyPairKind
	serverGroups *serverGroupKind
	ports        *portKind
	volumes      *volumeKind
	attachments  *attachmentKind
	images       *imageKind
	flavors      *flavorKind
}

// serverKind makes each node's server. launch.go has the calls that change one.
type serverKind struct {
	*scope
	serverParts
	table   *table[servers.Server]
	poll    *poller
	recipes map[*cluster.Role]*recipe
	// addedItems has, by the id of a server that stays, the keys of the metadata that others set.
	addedItems map[string][]string
	// turns has the turn that the quorum members in each server group share.
	turns map[ref]*semaphore.Weighted
}

func newServers(s *scope, parts serverParts) *serverKind {
	k := &serverKind{scope: s, serverParts: parts, recipes: map[*cluster.Role]*recipe{}, addedItems: map[string][]string{},
		turns: map[ref]*semaphore.Weighted{}}
	k.table = declare(&table[servers.Server]{service: s.nova, path: "servers", detailed: true, nodeKinds: []string{plan.Server},
		identify: func(v *servers.Server) identity { return identity{v.ID, v.Name, v.Metadata[markItem]} }})
	k.poll = &poller{interval: s.options.Poll, conn: s.conn, list: k.statuses, get: k.status}
	return k
}

func (k *serverKind) list(ctx context.Context) error {
	if err := k.table.load(ctx); err != nil {
		return err
	}
	if err := k.ports.list(ctx); err != nil {
		return err
	}
	// Nova leaves out the servers of a cell that is down. Their ports give them away, even if no id was recorded.
	var holders []string
	for _, p := range k.ports.table.rows {
		if key, ours := k.mark.read(p.Description); ours && key.Kind == kindPort {
			holders = append(holders, p.DeviceID)
		}
	}
	return k.table.confirm(ctx, holders)
}

func factsOf(v *servers.Server) facts {
	switch v.Status {
	case serverBuilding, serverRebuilding:
		return facts{state: provider.Building}
	case serverError:
		return facts{state: provider.Faulty, fault: text.Line(cmp.Or(v.Fault.Message, "Nova gives no reason"), maxFault)}
	case serverOff, "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED", "RESCUE", serverSoftDeleted:
		return facts{state: provider.Stopped}
	}
	return facts{state: provider.Active}
}

func (k *serverKind) describe() {
	portsOf, nodePorts := map[string][]string{}, map[string][]plan.Key{}
	for _, p := range k.ports.table.rows {
		if o := k.found.objects[p.ID]; o != nil && o.Kind == kindPort {
			portsOf[p.DeviceID] = append(portsOf[p.DeviceID], p.ID)
			nodePorts[o.Node] = append(nodePorts[o.Node], o.Key)
		}
	}
	roles := map[string]*cluster.Role{}
	for _, node := range k.nodes {
		roles[node.Name] = node.Role
	}
	for v, o := range k.table.owned(plan.Server) {
		o.facts, o.created, o.inUse, o.Precious = factsOf(v), v.Created, len(portsOf[v.ID]) > 0, true
		o.Fields, o.Unconfirmed = serverFields(v), v.Status == serverResizing || v.Status == serverResized
		o.Generation, _ = strconv.ParseUint(v.Metadata[generationItem], 10, 64) // 0 if someone has changed it
		o.TakenOver = v.Metadata[takenOverItem] == fmt.Sprint(o.Generation)
		var volumes []string
		for _, attached := range v.AttachedVolumes {
			if k.found.objects[attached.ID] != nil {
				volumes = append(volumes, attached.ID)
			}
		}
		// A server that is still building has not taken hold of its ports yet.
		o.holds = slices.Concat(portsOf[v.ID], volumes)
		o.Needs = slices.Concat([]plan.Key{keyOf(kindTrunk, o.Name), keyOf(kindVolume, o.Name)}, k.volumes.keys[o.Name], nodePorts[o.Name])
		for _, n := range k.spec.Networks {
			o.Needs = append(o.Needs, keyOf(kindPort, o.Name, n.Name))
		}
		for _, n := range k.design.Networks {
			o.Needs = append(o.Needs, keyOf(kindPort, o.Name, n.Name))
		}
		if k.request.Destroy {
			// Taken from a server that lives, a floating IP makes Nova read all of that server's networking again.
			o.Needs = append(o.Needs, keyOf(kindFloatingIP, o.Name))
		}
		switch {
		case v.TaskState == "deleting":
			o.Broken, o.Precious = "is being deleted", false
		case v.Status == serverSoftDeleted:
			o.Broken = "was deleted, though the cloud could still restore it"
		case v.Status == serverError:
			o.Broken, o.Precious = "is in ERROR: "+o.fault, !v.LaunchedAt.IsZero()
		case v.Status == serverBuilding, v.Status == serverRebuilding:
			o.Unfinished = "is still building"
		case v.Metadata[unstartedItem] != "":
			o.Unfinished = "has yet to start after its rebuild"
		default:
			// A volume that has left the role comes off when it is deleted, which may wait. It calls for no change to the server.
			volumes = slices.DeleteFunc(volumes, func(id string) bool {
				return roles[o.Name] != nil && !roles[o.Name].HasVolume(plan.VolumeName(k.found.objects[id].Key))
			})
			o.Fields = append(o.Fields, field("ports", plan.JoinIDs(portsOf[v.ID]...)), field("volume", plan.JoinIDs(volumes...)))
		}
		o.cost = usage{quotaServers: 1}
		if flavor, _ := k.flavors.table.lookUp(idIn(v.Flavor), nil); flavor != nil {
			o.cost[quotaCores], o.cost[quotaRAM] = flavor.VCPUs, flavor.RAM
		}
		bootSize, _, _ := strings.Cut(v.Metadata[ownPrefix+"bootVolume"], " ")
		if size, err := strconv.Atoi(bootSize); err == nil {
			o.cost[quotaVolumes], o.cost[quotaGigabytes] = 1, size
		}
		o.remove = func(ctx context.Context) error { return k.removeServer(ctx, v) }
	}
}

func idIn(reference map[string]any) string {
	id, _ := reference["id"].(string)
	return id
}

func serverFields(v *servers.Server) []plan.Field {
	fields := []plan.Field{
		field("name", v.Name), field("keyName", v.KeyName),
		choiceField("flavor", idIn(v.Flavor), v.Metadata), choiceField("image", idIn(v.Image), v.Metadata),
	}
	if v.Status != serverBuilding {
		fields = append(fields, field("configDrive", strconv.FormatBool(v.ConfigDrive)))
		if v.AvailabilityZone != "" {
			fields = append(fields, field("availabilityZone", v.AvailabilityZone))
		}
	}
	for _, name := range recorded {
		fields = append(fields, field(name, v.Metadata[ownPrefix+name]))
	}
	// A server that was taken over passes for what its role called for at the time.
	for i, f := range fields {
		if value, set := v.Metadata[ownPrefix+f.Name]; set && (f.Name == "keyName" || f.Name == "availabilityZone" || f.Name == "configDrive") {
			fields[i].Value = value
		}
	}
	return fields
}

// An image or flavor is recorded as "ID WORDS", where WORDS are the cluster file's. Its field is "WORDS (ID)".
func choiceText(words, id string) string { return words + " (" + cmp.Or(id, "not found") + ")" }

func choiceField(name, actual string, metadata map[string]string) plan.Field {
	id, words, _ := strings.Cut(metadata[ownPrefix+name], " ")
	if former, was := strings.CutPrefix(metadata[ownPrefix+name+formerSuffix], actual+" "); was && actual != id {
		id, words = actual, former
	}
	if actual != "" && actual != id { // a server that boots from a volume has no image
		id, words = actual, "changed by hand"
	}
	return field(name, choiceText(words, id))
}

// wantChoice keeps a server while the file's words are the same or mean the same:
// a cloud that publishes a new image under an old name must not cause the whole cluster to be replaced.
func (k *serverKind) wantChoice(key plan.Key, name, words, id string) plan.Field {
	has := k.found.has(key, name)
	if had := has[:max(0, strings.LastIndex(has, " ("))]; had == words || (id != "" && strings.HasSuffix(has, " ("+id+")")) {
		return fixed(field(name, has))
	}
	return fixed(field(name, choiceText(words, id)))
}

// short fits a value into a metadata item, and keeps different values different.
func short(value string) string {
	const limit = 160
	if len(value) <= limit {
		return value
	}
	return fmt.Sprintf("%s... %.8x", strings.ToValidUTF8(value[:limit], ""), sha256.Sum256([]byte(value)))
}

// recipe is what a role's servers are made from.
type recipe struct {
	image       images.Image
	flavor      flavors.Flavor
	keyPair     ref
	serverGroup ref
	// obstacle is why no new server can be made. Clouds retire images and flavors under running servers.
	obstacle error
	// flavorObstacle is why no server can be resized.
	flavorObstacle error
	// notes are for a plan that makes a server.
	notes []string
}

func (k *serverKind) recipeOf(role *cluster.Role) *recipe {
	r := k.recipes[role]
	if r != nil {
		return r
	}
	r = &recipe{}
	k.recipes[role] = r
	var imageErr, flavorErr, keyErr, groupErr error
	r.image, r.notes, imageErr = k.images.of(role)
	r.flavor, flavorErr = k.flavors.of(role, r.image)
	r.keyPair, keyErr = k.keyPairs.of(role)
	r.serverGroup, groupErr = k.serverGroups.of(role)
	r.obstacle = errors.Join(atKey(k.spec, role, "image", imageErr), atKey(k.spec, role, "flavor", flavorErr),
		atKey(k.spec, role, "keyName", keyErr), atKey(k.spec, role, "serverGroup", groupErr))
	r.flavorObstacle = atKey(k.spec, role, "flavor", flavorErr)
	if r.obstacle == nil {
		r.obstacle = atKey(k.spec, role, "flavor", fits(role, r.image, r.flavor))
	}
	if flavorErr == nil && !hasRootDisk(role, r.flavor) {
		r.notes = append(r.notes, fmt.Sprintf("The flavor %q of role %s has no disk. Unless the cloud allows that, "+
			"Nova refuses the server: set bootVolume.size.", r.flavor.Name, role.Name))
	}
	return r
}

// serverSpec describes a server to make.
type serverSpec struct {
	key            plan.Key
	node           cluster.Node
	recipe         *recipe
	ports, volumes []ref
	zone           string
	hints          map[string]string
	version        microversion
	// metadata is the file's and the profile's, and own is muster's.
	metadata, own map[string]string
}

func (k *serverKind) wantFor(node cluster.Node) error {
	role, key, recipe := node.Role, keyOf(plan.Server, node.Name), k.recipeOf(node.Role)
	spec := serverSpec{key: key, node: node, recipe: recipe, ports: k.ports.attached[node.Name], metadata: k.design.Metadata(node),
		zone: zoneByIndex(role.AvailabilityZone, node), hints: hintsOf(node), own: recordOf(node, recipe.image.ID, recipe.flavor.ID)}
	spec.own[markItem] = k.mark.of(key)
	for _, volume := range role.AllVolumes() {
		spec.volumes = append(spec.volumes, ref{key: plan.VolumeKey(node.Name, volume.Name)})
	}
	cost := usage{quotaServers: 1, quotaCores: recipe.flavor.VCPUs, quotaRAM: recipe.flavor.RAM}
	if boot := role.BootVolume; boot.Size > 0 {
		cost[quotaVolumes], cost[quotaGigabytes] = 1, boot.Size
		if boot.Type != "" {
			spec.version = microversion{"2.67", "bootVolume.type"}
		}
	}
	image, flavor := wordsOf(role)

	w := k.wanted.add(key, field("name", node.Name), k.wantChoice(key, "image", image, recipe.image.ID), k.wantChoice(key, "flavor", flavor, recipe.flavor.ID),
		fixed(field("keyName", recipe.keyPair.id)), refField("ports", spec.ports...), refField("volume", spec.volumes...))
	if zone := zoneOf(node); zone != "" {
		w.Fields = append(w.Fields, fixed(field("availabilityZone", zone)))
	}
	if role.ConfigDrive { // a cloud may force one on a server that did not ask
		w.Fields = append(w.Fields, fixed(field("configDrive", "true")))
	}
	for _, name := range recorded {
		w.Fields = append(w.Fields, fixed(field(name, spec.own[ownPrefix+name])))
	}
	k.wantMetadata(w, spec)
	w.Needs = slices.Concat(k.routers.routing, k.wanted.beforeServer[node.Name], []plan.Key{recipe.keyPair.key, recipe.serverGroup.key})
	w.cost, w.obstacle = cost, cmp.Or(recipe.obstacle, k.portsTaken(key, spec.ports))
	w.version, w.makingNotes, w.turn = spec.version, recipe.notes, k.turnOf(role, recipe)
	w.launch = func(ctx context.Context, boot provider.BootFunc) (string, error) { return k.launch(ctx, spec, boot) }
	inPlace{k, spec}.want(w)
	return nil
}

func hintsOf(node cluster.Node) map[string]string {
	hints := map[string]string{}
	for name, value := range node.Role.SchedulerHints {
		hints[name] = strings.ReplaceAll(value, "%index%", strconv.Itoa(node.Index))
	}
	return hints
}

// wordsOf returns how the file names a role's image and flavor.
func wordsOf(role *cluster.Role) (image, flavor string) {
	return short(role.Image), short(cmp.Or(role.Flavor.Name, fmt.Sprintf("%d MB like %q", role.Flavor.RAM, role.Flavor.Include)))
}

// recordOf returns the items that say what a node's server is made from.
func recordOf(node cluster.Node, imageID, flavorID string) map[string]string {
	role, hints := node.Role, hintsOf(node)
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(hints)) {
		pairs = append(pairs, name+"="+hints[name])
	}
	image, flavor := wordsOf(role)
	items := map[string]string{
		imageItem:                    imageID + " " + image,
		flavorItem:                   flavorID + " " + flavor,
		ownPrefix + "serverGroup":    short(cmp.Or(role.ServerGroup.Name, role.ServerGroup.Policy)),
		ownPrefix + "schedulerHints": short(strings.Join(pairs, ", ")),
	}
	if boot := role.BootVolume; boot.Size > 0 {
		items[ownPrefix+"bootVolume"] = short(strings.TrimSpace(fmt.Sprintf("%d GB %s", boot.Size, boot.Type)))
	}
	maps.DeleteFunc(items, func(_, value string) bool { return value == "" })
	return items
}

// portsTaken tells of a server that holds a node's port and lacks the mark, most likely because its metadata was replaced.
func (k *serverKind) portsTaken(key plan.Key, ports []ref) error {
	kept := k.found.kept[ports[0].key]
	if k.found.kept[key] != nil || kept == nil || !kept.inUse {
		return nil
	}
	holder := k.found.has(kept.Key, "device")
	if v, _ := k.table.lookUp(holder, nil); v == nil {
		return nil
	}
	return fmt.Errorf("cannot make server %s: its port is held by server %s, which lacks the cluster's mark: detach the port, or if that is the node, run: openstack server set --property %s=%s %s",
		key.Name, holder, markItem, k.mark.of(key), holder)
}

// zoneOf returns the availability zone that the file gives a node's server, if any.
func zoneOf(node cluster.Node) string {
	zone, _, _ := strings.Cut(zoneByIndex(node.Role.AvailabilityZone, node), ":") // an administrator may write ZONE:HOST
	return zone
}

// madeServers yields each node that gets a new server, with that change.
func madeServers(nodes []cluster.Node, changes []plan.Change) iter.Seq2[cluster.Node, plan.Change] {
	made := map[string]plan.Change{}
	for _, change := range changes {
		if change.Kind == plan.Server && (change.Action == plan.Create || change.Action == plan.Replace) {
			made[change.Name] = change
		}
	}
	return func(yield func(cluster.Node, plan.Change) bool) {
		for _, node := range nodes {
			if change, ok := made[node.Name]; ok && !yield(node, change) {
				return
			}
		}
	}
}

// check refuses a zone that is not in service.
func (k *serverKind) check(ctx context.Context, changes []plan.Change, _ usage) error {
	var placed []cluster.Node
	for node := range madeServers(k.nodes, changes) {
		if zoneOf(node) != "" {
			placed = append(placed, node)
		}
	}
	if len(placed) == 0 {
		return nil
	}
	available, told, err := k.nova.zones(ctx, "the availability zones")
	problems := []error{err}
	for _, node := range placed {
		if told && !slices.Contains(available, zoneOf(node)) {
			err := fmt.Errorf("cannot use availability zone %q: choose from %q", zoneOf(node), available)
			problems = append(problems, atKey(k.spec, node.Role, "availabilityZone", err))
		}
	}
	return errors.Join(problems...)
}

// turnOf has the quorum members in one server group made one after another. Nova weighs a host by the members that are on it
// already, so it does not spread those that it schedules together.
//
// They share a turn and not a chain of needs, so that one which fails, or waits for its rollout, holds up no other.
func (k *serverKind) turnOf(role *cluster.Role, recipe *recipe) *semaphore.Weighted {
	group := cmp.Or(recipe.serverGroup, ref{id: role.SchedulerHints["group"]})
	if group == (ref{}) || k.design.Roles[role.Name].Quorum == "" {
		return nil
	}
	if k.turns[group] == nil {
		k.turns[group] = semaphore.NewWeighted(1)
	}
	return k.turns[group]
}

// notes names the members of a quorum that one host's failure would take together.
func (k *serverKind) notes(changes []plan.Change) (notes []string) {
	hosts := map[string]string{}
	for _, v := range k.table.rows {
		hosts[v.ID] = v.HostID
	}
	for _, change := range changes {
		if change.Action == plan.Delete || change.Action == plan.Replace {
			delete(hosts, change.ID)
		}
	}
	type seat struct{ host, quorum string }
	sharing := map[seat][]string{}
	for _, node := range k.nodes {
		kept, quorum := k.found.kept[keyOf(plan.Server, node.Name)], k.design.Roles[node.Role.Name].Quorum
		if kept != nil && hosts[kept.ID] != "" && quorum != "" && !k.serverGroups.wantsAffinity(node.Role) {
			at := seat{hosts[kept.ID], quorum}
			sharing[at] = append(sharing[at], node.Name)
		}
	}
	for _, names := range sharing {
		if len(names) > 1 {
			notes = append(notes, fmt.Sprintf("The servers %s are on one host, and would fail together: give their role an anti-affinity "+
				"serverGroup or several zones, or replace one if it has that already.", strings.Join(names, ", ")))
		}
	}
	slices.Sort(notes)
	return notes
}
