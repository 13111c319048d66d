package importer

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/cluster"
)

// The bare metal file, which "openstack overcloud node provision" reads, has an item for each role.

var bareMetalKeys = []string{"count", "instances", "defaults", "hostname_format", "ansible_playbooks"}

// bareMetalCount is nil for a role that the file lacks.
func (o *overcloud) bareMetalCount(r *role) *setting {
	if r.bareMetal == nil {
		return nil
	}
	count := r.bareMetal.peek("count")
	if count != nil && !count.isSet() {
		o.fail(count, "it has no value; give the number of nodes")
	}
	return cmp.Or(r.bareMetal.get("count"), assumed("1"))
}

// bareMetalFormat is nil for a role that the file lacks. Provisioning never reads HostnameFormatDefault.
func (r *role) bareMetalFormat() *setting {
	if r.bareMetal == nil {
		return nil
	}
	stem := strings.ToLower(strings.ReplaceAll(r.Name, "_", "-"))
	if r.Name == "Compute" {
		stem = "novacompute"
	}
	format := r.bareMetal.with("%stackname%-" + stem + "-%index%")
	return cmp.Or(r.bareMetal.get("hostname_format"), format)
}

func (o *overcloud) bareMetalDefault(r *role, key string) *setting {
	return o.mapping(r.bareMetal.get("defaults")).get(key)
}

// bareMetalImage is a name or an id in Glance. A file or a URL has to be put there first.
func (o *overcloud) bareMetalImage(r *role) *setting {
	href := o.mapping(o.bareMetalDefault(r, "image")).get("href")
	if href != nil && strings.Contains(href.Text, "://") {
		o.skip(href, "upload the image to Glance, and give its name")
		return href.with(cluster.Placeholder)
	}
	return href
}

func (o *overcloud) generatedName(r *role, index int) string {
	return strings.ToLower(strings.NewReplacer("%stackname%", o.stack, "%index%", strconv.Itoa(index)).Replace(r.HostnameFormat))
}

func hostnameOf(instance *setting) *setting {
	return cmp.Or(instance.get("hostname"), instance.get("name"))
}

// placeInstances gives each of a role's instances its index. One with a name that the role generates has that name's index,
// and the others take the free ones in turn. One that is not provisioned keeps its index from being used.
func (o *overcloud) placeInstances(r *role) {
	instances := o.items(r.bareMetal.get("instances"))
	if len(instances) == 0 {
		return
	} else if len(instances) > maxNodes {
		o.fail(instances[maxNodes], "this is past the limit of %d instances; shorten the list", maxNodes)
		return
	}
	indexes := map[string]int{}
	for index := range r.Count + len(instances) {
		indexes[o.generatedName(r, index)] = index
	}
	taken := map[int]*setting{}
	var unplaced []*setting
	for _, instance := range instances {
		index, generated := indexes[strings.ToLower(o.text(hostnameOf(o.mapping(instance))))]
		if !generated {
			unplaced = append(unplaced, instance)
		} else if taken[index] != nil {
			o.fail(instance, "line %d has the same host name; keep one of the two", taken[index].Line)
		} else {
			taken[index] = instance
		}
	}
	for index := 0; len(unplaced) > 0; index++ {
		if taken[index] == nil {
			taken[index], unplaced = unplaced[0], unplaced[1:]
		}
	}
	o.keepProvisioned(r, taken)
}

// keepProvisioned records the instances that are to exist, and skips the indexes that no node is to have.
func (o *overcloud) keepProvisioned(r *role, taken map[int]*setting) {
	r.instances = map[int]*setting{}
	last := 0
	for index, instance := range taken {
		if provisioned := instance.get("provisioned"); provisioned != nil && !o.flag(provisioned) {
			r.SkipIndexes, instance.done = append(r.SkipIndexes, index), true
			continue
		}
		r.instances[index], last = instance, max(last, index)
		if managed := cmp.Or(instance.get("managed"), o.bareMetalDefault(r, "managed")); managed != nil && !o.flag(managed) {
			o.warn(managed, existsAlready)
		}
	}
	unlisted := r.Count - len(r.instances)
	if unlisted < 0 {
		o.fail(cmp.Or(r.bareMetal.get("count"), r.bareMetal), "role %s has %d instances and a count of %d; raise the count, "+
			"or give some instances \"provisioned: false\"", r.Name, len(r.instances), r.Count)
	}
	for index := range last {
		if taken[index] == nil && unlisted > 0 {
			unlisted--
		} else if taken[index] == nil {
			r.SkipIndexes = append(r.SkipIndexes, index)
		}
	}
}

func (r *role) instanceIndexes() []int { return slices.Sorted(maps.Keys(r.instances)) }

// instanceNames returns the entries of hostnameMap for the instances that have a name of their own.
func (o *overcloud) instanceNames(given []entry) (entries []entry) {
	mapped := map[string]bool{}
	for _, e := range given {
		mapped[e.key] = true
	}
	for _, r := range o.roles {
		for _, index := range r.instanceIndexes() {
			from, name := o.generatedName(r, index), hostnameOf(r.instances[index])
			if name == nil || strings.EqualFold(name.Text, from) {
				continue
			} else if mapped[from] {
				o.skip(name, "HostnameMap overrides it")
				continue
			}
			entries = append(entries, entry{from, o.copyLowerCase(name)})
		}
	}
	return entries
}

// attachments returns the entries of networks, or of the older nics, in a role's defaults or in an instance.
func (o *overcloud) attachments(s *setting) []*setting {
	return slices.Concat(o.items(o.mapping(s).get("networks")), o.items(s.get("nics")))
}

// allAttachments has those of the role's defaults first.
func (o *overcloud) allAttachments(r *role) []*setting {
	all := o.attachments(r.bareMetal.get("defaults"))
	for _, index := range r.instanceIndexes() {
		all = append(all, o.attachments(r.instances[index])...)
	}
	return all
}

func (o *overcloud) attachedTo(attachment *setting) string {
	o.text(o.mapping(attachment).get("vif"))
	return o.text(attachment.get("network"))
}

// bareMetalNetworks returns the names of the role's isolated networks, and records its subnets. Found is false if it lists none.
func (o *overcloud) bareMetalNetworks(r *role) (names []string, found bool) {
	subnets := map[*network]*setting{}
	for _, attachment := range o.allAttachments(r) {
		lower := o.attachedTo(attachment)
		if lower == ctlplane || lower == "" {
			continue
		}
		found = true
		i := slices.IndexFunc(o.networks, func(n *network) bool { return n.lower == lower })
		if i < 0 {
			o.skip(attachment, "the files have no such network, or turn it off")
			continue
		}
		n, subnet := o.networks[i], attachment.get("subnet")
		if !slices.Contains(names, n.name) {
			names = append(names, n.name)
		}
		if first := subnets[n]; first != nil && subnet != nil && o.text(subnet) != o.text(first) {
			o.fail(subnet, "line %d has another subnet, and a role's nodes share theirs; make a role for each subnet", first.Line)
		} else if first == nil && subnet != nil {
			subnets[n], r.subnets[n] = subnet, subnet
		}
	}
	return names, found
}

// findInstanceAddresses reads each instance's fixed_ip. One in the defaults would suit only a role of one node.
func (o *overcloud) findInstanceAddresses(r *role) {
	for _, index := range r.instanceIndexes() {
		for _, attachment := range o.attachments(r.instances[index]) {
			if n := o.networkOf(r, o.attachedTo(attachment)); n != nil {
				o.setAddress(r, n, index, attachment.get("fixed_ip"))
			}
		}
	}
}
