package openstack

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

const (
	serverActive      = "ACTIVE"
	serverBuilding    = "BUILD"
	serverError       = "ERROR"
	serverSoftDeleted = "SOFT_DELETED"

	metadataPrefix = "metadata."
	// ownPrefix starts the metadata items in which a server keeps what Nova would not report back.
	ownPrefix      = "muster:"
	generationItem = ownPrefix + "generation"
	maxFault       = 400
)

// recorded are the fields that are read from the item of the same name, after ownPrefix.
var recorded = []string{"bootVolume", "serverGroup", "schedulerHints"}

func factsOf(v *servers.Server) facts {
	switch v.Status {
	case serverBuilding:
		return facts{state: provider.Building}
	case serverError:
		return facts{state: provider.Faulty, fault: text.Line(cmp.Or(v.Fault.Message, "Nova gives no reason"), maxFault)}
	case "SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED", "RESCUE", serverSoftDeleted:
		return facts{state: provider.Stopped}
	}
	return facts{state: provider.Active}
}

func (s *survey) haveServers() {
	portsOf := map[string][]string{}
	for _, p := range s.ports.rows {
		if o := s.objects[p.ID]; o != nil && o.Kind == kindPort {
			portsOf[p.DeviceID] = append(portsOf[p.DeviceID], p.ID)
		}
	}
	for v, o := range s.servers.owned() {
		o.facts, o.created, o.inUse, o.Precious = factsOf(v), v.Created, len(portsOf[v.ID]) > 0, true
		s.serverRows[v.ID] = v
		o.Fields = serverFields(v)
		o.Generation, _ = strconv.ParseUint(v.Metadata[generationItem], 10, 64) // 0 if someone has changed it
		var volumes []string
		for _, attached := range v.AttachedVolumes {
			if s.objects[attached.ID] != nil {
				volumes = append(volumes, attached.ID)
			}
		}
		// A server that is still building has not taken hold of its ports yet.
		o.holds = slices.Concat(portsOf[v.ID], volumes)
		o.Needs = []plan.Key{keyOf(kindTrunk, o.Name), keyOf(kindVolume, o.Name), keyOf(kindPort, o.Name, flannelData)}
		for _, n := range s.spec.Networks {
			o.Needs = append(o.Needs, keyOf(kindPort, o.Name, n.Name))
		}
		switch {
		case v.TaskState == "deleting":
			o.Broken, o.Precious = "is being deleted", false
		case v.Status == serverSoftDeleted:
			o.Broken = "was deleted, though the cloud could still restore it"
		case v.Status == serverError:
			o.Broken, o.Precious = "is in ERROR: "+o.fault, !v.LaunchedAt.IsZero()
		case v.Status == serverBuilding:
			o.Unfinished = "is still building"
		default:
			o.Fields = append(o.Fields, field("ports", plan.JoinIDs(portsOf[v.ID]...)), field("volume", plan.JoinIDs(volumes...)))
		}
		o.cost = usage{quotaServers: 1}
		if flavor, _ := s.flavors.lookUp(idIn(v.Flavor), nil); flavor != nil {
			o.cost[quotaCores], o.cost[quotaRAM] = flavor.VCPUs, flavor.RAM
		}
		bootSize, _, _ := strings.Cut(v.Metadata[ownPrefix+"bootVolume"], " ")
		if size, err := strconv.Atoi(bootSize); err == nil {
			o.cost[quotaVolumes], o.cost[quotaGigabytes] = 1, size
		}
		o.remove = func(ctx context.Context) error { return s.removeServer(ctx, v) }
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
	return fields
}

// An image or flavor is recorded as "ID WORDS", where WORDS are the cluster file's. Its field is "WORDS (ID)".
func choiceText(words, id string) string { return words + " (" + cmp.Or(id, "not found") + ")" }

func choiceField(name, actual string, metadata map[string]string) plan.Field {
	id, words, _ := strings.Cut(metadata[ownPrefix+name], " ")
	if actual != "" && actual != id { // a server that boots from a volume has no image
		id, words = actual, "changed by hand"
	}
	return field(name, choiceText(words, id))
}

// wantChoice keeps a server while the file's words are the same or mean the same:
// a cloud that publishes a new image under an old name must not cause the whole cluster to be replaced.
func (s *survey) wantChoice(key plan.Key, name, words, id string) plan.Field {
	has := s.has(key, name)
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

// serverSpec describes a server to make.
type serverSpec struct {
	key            plan.Key
	node           cluster.Node
	recipe         *recipe
	ports, volumes []ref
	zone           string
	hints          map[string]string
	// metadata is the user's and upstream's, and own is muster's.
	metadata, own map[string]string
}

func (s *survey) wantServer(node cluster.Node, recipe *recipe, ports, volumes []ref, needs []plan.Key) {
	role, key := node.Role, keyOf(plan.Server, node.Name)
	spec := serverSpec{key: key, node: node, recipe: recipe, ports: ports, volumes: volumes, metadata: s.spec.ServerMetadata(node), hints: map[string]string{}}
	var hints []string
	for _, name := range slices.Sorted(maps.Keys(role.SchedulerHints)) {
		spec.hints[name] = strings.ReplaceAll(role.SchedulerHints[name], "%index%", strconv.Itoa(node.Index))
		hints = append(hints, name+"="+spec.hints[name])
	}
	image, flavor := short(role.Image), short(cmp.Or(role.Flavor.Name, fmt.Sprintf("%d MB like %q", role.Flavor.RAM, role.Flavor.Include)))
	spec.own = map[string]string{
		markItem:                     s.mark.of(key),
		ownPrefix + "image":          recipe.image.ID + " " + image,
		ownPrefix + "flavor":         recipe.flavor.ID + " " + flavor,
		ownPrefix + "serverGroup":    short(cmp.Or(role.ServerGroup.Name, role.ServerGroup.Policy)),
		ownPrefix + "schedulerHints": short(strings.Join(hints, ", ")),
	}
	cost := usage{quotaServers: 1, quotaCores: recipe.flavor.VCPUs, quotaRAM: recipe.flavor.RAM}
	if boot := role.BootVolume; boot.Size > 0 {
		spec.own[ownPrefix+"bootVolume"] = short(strings.TrimSpace(fmt.Sprintf("%d GB %s", boot.Size, boot.Type)))
		cost[quotaVolumes], cost[quotaGigabytes] = 1, boot.Size
	}
	maps.DeleteFunc(spec.own, func(_, value string) bool { return value == "" })

	w := s.want(key, field("name", node.Name), s.wantChoice(key, "image", image, recipe.image.ID), s.wantChoice(key, "flavor", flavor, recipe.flavor.ID),
		fixed(field("keyName", recipe.keyPair.id)), refField("ports", ports...), refField("volume", volumes...))
	if zones := role.AvailabilityZone; len(zones) > 0 {
		spec.zone = zones[node.Index%len(zones)]
		w.zone, _, _ = strings.Cut(spec.zone, ":") // an administrator may write ZONE:HOST
		w.Fields = append(w.Fields, fixed(field("availabilityZone", w.zone)))
	}
	if role.ConfigDrive { // a cloud may force one on a server that did not ask
		w.Fields = append(w.Fields, fixed(field("configDrive", "true")))
	}
	for _, name := range recorded {
		w.Fields = append(w.Fields, fixed(field(name, spec.own[ownPrefix+name])))
	}
	s.wantMetadata(w, spec)
	w.Needs = append(needs, recipe.keyPair.key, recipe.serverGroup.key)
	w.group = recipe.serverGroup
	w.role, w.cost, w.obstacle = role, cost, cmp.Or(recipe.obstacle, s.portsTaken(key, ports))
	w.launch = func(ctx context.Context, boot provider.BootFunc) (string, error) { return s.launch(ctx, spec, boot) }
	w.update = func(ctx context.Context, id string) error { return s.mendServer(ctx, id, spec) }
}

// portsTaken tells of a server that holds a node's port and lacks the mark, most likely because its metadata was replaced.
func (s *survey) portsTaken(key plan.Key, ports []ref) error {
	kept := s.kept[ports[0].key]
	if s.kept[key] != nil || kept == nil || !kept.inUse {
		return nil
	}
	holder := s.has(kept.Key, "device")
	if v, _ := s.servers.lookUp(holder, nil); v == nil {
		return nil
	}
	return fmt.Errorf("cannot make server %s: its port is held by server %s, which lacks the cluster's mark: detach the port, or if that is the node, run: openstack server set --property %s=%s %s",
		key.Name, holder, markItem, s.mark.of(key), holder)
}
