package heat

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/internal/cluster"
)

// The bare metal file, which "openstack overcloud node provision" reads, has an item for each role.

var bareMetalKeys = []string{"count", "instances", "defaults", "hostname_format", "ansible_playbooks"}

// bareMetalCount is nil for a role that the file lacks.
func (r *role) bareMetalCount() *setting {
	if r.bareMetal == nil {
		return nil
	}
	count := r.bareMetal.Peek("count")
	if count != nil && !count.IsSet() {
		count.Fail("it has no value; give the number of nodes")
	}
	return cmp.Or(r.bareMetal.Get("count"), r.env.Assumed("1"))
}

func (r *role) bareMetalDefault(key string) *setting {
	return r.bareMetal.Get("defaults").Map().Get(key)
}

// bareMetalImage is a name or an id in Glance. A file or a URL has to be put there first.
func (r *role) bareMetalImage() *setting {
	href := r.bareMetalDefault("image").Map().Get("href")
	if href != nil && strings.Contains(href.Text, "://") {
		href.Skip("upload the image to Glance, and give its name")
		return href.With(cluster.Placeholder)
	}
	return href
}

func (r *role) generatedName(index int) string {
	return strings.ToLower(strings.NewReplacer("%stackname%", r.env.stack, "%index%", strconv.Itoa(index)).Replace(r.HostnameFormat))
}

func hostnameOf(instance *setting) *setting {
	return cmp.Or(instance.Get("hostname"), instance.Get("name"))
}

// placeInstances gives each of a role's instances its index. One with a name that the role generates has that name's index,
// and the others take the free ones in turn. One that is not provisioned keeps its index from being used.
func (r *role) placeInstances() {
	instances := r.bareMetal.Get("instances").Items()
	if len(instances) == 0 {
		return
	} else if len(instances) > importer.MaxNodes {
		instances[importer.MaxNodes].Fail("this is past the limit of %d instances; shorten the list", importer.MaxNodes)
		return
	}
	indexes := map[string]int{}
	for index := range r.Count + len(instances) {
		indexes[r.generatedName(index)] = index
	}
	taken := map[int]*setting{}
	var unplaced []*setting
	for _, instance := range instances {
		index, generated := indexes[strings.ToLower(hostnameOf(instance.Map()).Take())]
		if !generated {
			unplaced = append(unplaced, instance)
		} else if taken[index] != nil {
			instance.Fail("line %d has the same host name; keep one of the two", taken[index].Line)
		} else {
			taken[index] = instance
		}
	}
	for index := 0; len(unplaced) > 0; index++ {
		if taken[index] == nil {
			taken[index], unplaced = unplaced[0], unplaced[1:]
		}
	}
	r.keepProvisioned(taken)
}

// keepProvisioned records the instances that are to exist, and skips the indexes that no node is to have.
func (r *role) keepProvisioned(taken map[int]*setting) {
	r.instances = map[int]*setting{}
	last := 0
	for index, instance := range taken {
		if instance.Get("provisioned").IsFalse() {
			r.SkipIndexes, instance.Done = append(r.SkipIndexes, index), true
			continue
		}
		r.instances[index], last = instance, max(last, index)
		if managed := cmp.Or(instance.Get("managed"), r.bareMetalDefault("managed")); managed.IsFalse() {
			managed.Warn(existsAlready)
		}
	}
	unlisted := r.Count - len(r.instances)
	if unlisted < 0 {
		cmp.Or(r.bareMetal.Get("count"), r.bareMetal).Fail("role %s has %d instances and a count of %d; raise the count, "+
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
func (o *overcloud) instanceNames(mapped map[string]bool) (entries []any) {
	for _, r := range o.roles {
		for _, index := range r.instanceIndexes() {
			from, name := r.generatedName(index), hostnameOf(r.instances[index])
			switch {
			case name == nil || strings.EqualFold(name.Text, from):
			case mapped[from]:
				name.Skip("HostnameMap overrides it")
			default:
				entries = append(entries, from, name.Rewrite(strings.ToLower))
			}
		}
	}
	return entries
}

// attachments returns the entries of networks, or of the older nics, in a role's defaults or in an instance.
func attachments(s *setting) []*setting {
	return slices.Concat(s.Map().Get("networks").Items(), s.Get("nics").Items())
}

// allAttachments has those of the role's defaults first.
func (r *role) allAttachments() []*setting {
	all := attachments(r.bareMetal.Get("defaults"))
	for _, index := range r.instanceIndexes() {
		all = append(all, attachments(r.instances[index])...)
	}
	return all
}

func attachedTo(attachment *setting) string {
	attachment.Map().Get("vif").Take()
	return attachment.Get("network").Take()
}

// bareMetalNetworks returns the names of the role's isolated networks, and records its subnets. Found is false if it lists none.
func (r *role) bareMetalNetworks(networks []*network) (names []string, found bool) {
	subnets := map[*network]*setting{}
	for _, attachment := range r.allAttachments() {
		lower := attachedTo(attachment)
		if lower == ctlplane || lower == "" {
			continue
		}
		found = true
		n := namedLower(networks, lower)
		if n == nil {
			attachment.Skip("the files have no such network, or turn it off")
			continue
		}
		subnet := attachment.Get("subnet")
		if !slices.Contains(names, n.name) {
			names = append(names, n.name)
		}
		if first := subnets[n]; first != nil && subnet != nil && subnet.Take() != first.Take() {
			subnet.Fail("line %d has another subnet, and a role's nodes share theirs; make a role for each subnet", first.Line)
		} else if first == nil && subnet != nil {
			subnets[n], r.subnets[n] = subnet, subnet
		}
	}
	return names, found
}

// findInstanceAddresses reads each instance's fixed_ip. One in the defaults would suit only a role of one node.
func (r *role) findInstanceAddresses() {
	for _, index := range r.instanceIndexes() {
		for _, attachment := range attachments(r.instances[index]) {
			if n := namedLower(r.networks, attachedTo(attachment)); n != nil {
				r.setAddress(n, index, attachment.Get("fixed_ip"))
			}
		}
	}
}
