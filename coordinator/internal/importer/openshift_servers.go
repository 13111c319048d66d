package importer

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	rolekind "github.com/muster/muster/internal/setting"
)

// serverType is one of openshift-ansible's kinds of server.
type serverType struct {
	// stem starts its variables' names, and count is the name of the one that says how many there are.
	stem, count string
	role        cluster.Role
	// group starts its group's name. floating are the stems that its floating_ip variable has had.
	group    string
	floating []string
}

var serverTypes = []serverType{
	{"master", "num_masters", cluster.Role{Name: "master", Kind: rolekind.Master}, "masters", []string{"master"}},
	{"infra", "num_infra", cluster.Role{Name: "infra", Kind: rolekind.Worker, NodeGroup: "node-config-infra"}, "infra", []string{"infra"}},
	{"node", "num_nodes", cluster.Role{Name: "app", Kind: rolekind.Worker}, "nodes", []string{"compute", "app"}},
	{"cns", "num_cns", cluster.Role{Name: "cns", Kind: rolekind.Worker, RoleCloud: cluster.RoleCloud{HostType: "cns"}}, "cns", nil},
	// The name etcd is a built-in group's.
	{"etcd", "num_etcd", cluster.Role{Name: "etcd_server", RoleCloud: cluster.RoleCloud{HostType: "etcd"}}, "etcds", []string{"etcd"}},
	{"lb", "", cluster.Role{Name: "lb", RoleCloud: cluster.RoleCloud{HostType: "lb"}}, "lb", []string{"load_balancer"}},
}

func (a *inventory) serverKeys() []entry {
	domain := a.domain()
	var roles []*yaml.Node
	for _, t := range serverTypes {
		roles = append(roles, a.roleKeys(t, domain))
	}
	var metadata *yaml.Node
	if !domain.isPlaceholder() {
		metadata = keys(entry{"clusterid", word(domain.Text)})
	}
	provider := a.own("provider_network_name")
	return append(preamble(a.clusterName(), a.copyText(domain), onOpenStack(a.cloudKeys(provider))),
		entry{"apiPort", a.copyNumber(a.variable("openshift_master_api_port"))},
		entry{"networks", list(a.networkKeys(provider))},
		entry{"metadata", metadata},
		entry{"defaults", keys(entry{"keyName", a.copyText(a.own("keypair_name"))}, entry{"sshUser", a.copyText(a.own("user"))})},
		entry{"roles", commented("Each image needs cloud-init and systemd.", list(roles...))},
	)
}

func (a *inventory) clusterName() *yaml.Node {
	name := cmp.Or(a.own("stack_name"), assumed(usual["stack_name"]))
	if text := a.text(name); text != cluster.Placeholder {
		name = name.with(strings.NewReplacer(".", "-", "_", "-").Replace(text))
	}
	return a.copyLowerCase(name)
}

func (a *inventory) domain() *setting {
	domain := a.own("full_dns_domain")
	if domain == nil {
		id := a.own("clusterid")
		domain = cmp.Or(a.own("public_dns_domain"), assumed(cluster.Placeholder))
		if label := strings.TrimSpace(a.text(id)); label == cluster.Placeholder {
			domain = id
		} else if label != "" && a.text(domain) != cluster.Placeholder {
			domain = domain.with(label + "." + domain.Text)
		}
	}
	if text := a.text(domain); text != cluster.Placeholder {
		return domain.with(strings.TrimSuffix(strings.ToLower(text), "."))
	}
	return domain.with(cluster.Placeholder)
}

// when builds a key's value if a switch is on. It is a placeholder if only Ansible can tell.
func (a *inventory) when(s *setting, build func() *yaml.Node) *yaml.Node {
	if s.isPlaceholder() {
		return placeholder("{} to turn this on; or remove the key")
	} else if !a.flag(s) {
		return nil
	}
	return a.from(s, always(build()))
}

// resolveAll works out each item of a list.
func (a *inventory) resolveAll(s *setting, write func(*setting) *yaml.Node) *yaml.Node {
	var items []*yaml.Node
	for _, item := range a.items(s) {
		items = append(items, write(a.resolve(item)))
	}
	return list(items...)
}

func (a *inventory) cloudKeys(provider *setting) *yaml.Node {
	var external *yaml.Node
	if provider == nil {
		external = cmp.Or(a.copyText(a.own("external_network_name")), placeholder("the network of the router's gateway and the floating IPs"))
	}
	ingress := func(name string) *yaml.Node { return a.resolveAll(a.own(name+"_ingress_cidr"), a.copyText) }
	return keys(
		entry{"externalNetwork", external},
		entry{"ingress", keys(entry{"ssh", ingress("ssh")}, entry{"api", ingress("lb")}, entry{"node", ingress("node")})},
		entry{"loadBalancer", a.when(a.own("use_lbaas_load_balancer"), func() *yaml.Node { return nil })},
		entry{"flannel", a.when(a.variable("openshift_use_flannel"), func() *yaml.Node {
			return keys(entry{"cidr", a.copyText(a.variable("osm_cluster_network_cidr"))})
		})},
		entry{"kuryr", a.when(a.variable("openshift_use_kuryr"), a.kuryrKeys)},
	)
}

func (a *inventory) kuryrKeys() *yaml.Node {
	subports := a.variable("openshift_kuryr_precreate_subports")
	if subports != nil && slices.Contains([]string{"false", "no", "off"}, strings.ToLower(subports.Text)) {
		subports = nil
	}
	if trunks := a.variable("use_trunk_ports"); trunks != nil && !a.flag(trunks) {
		a.warn(trunks, "under Kuryr, muster gives every master and worker a trunk")
	}
	return keys(
		entry{"podCIDR", a.copyText(a.own("kuryr_pod_subnet_cidr"))},
		entry{"serviceCIDR", a.copyText(a.own("kuryr_service_subnet_cidr"))},
		entry{"subports", a.copyNumber(subports)},
		entry{"deviceOwner", a.copyText(a.variable("openshift_kuryr_device_owner"))},
	)
}

func (a *inventory) networkKeys(provider *setting) *yaml.Node {
	if provider != nil {
		return keys(entry{"name", word("nodes")}, entry{"cidr", placeholder("the provider network's range")},
			entry{"existing", a.copyText(provider)}, entry{"providerNetwork", literal("true")})
	}
	if subnet := a.own("node_subnet_name"); subnet != nil {
		return keys(entry{"name", word("nodes")}, entry{"cidr", placeholder("the existing subnet's range")},
			entry{"existing", placeholder("the network that has the subnet")}, entry{"subnet", a.copyText(subnet)})
	}
	cidr, start, end := cmp.Or(a.own("subnet_cidr"), assumed(cluster.Placeholder)), a.own("pool_start"), a.own("pool_end")
	if cidr.Text == usual["subnet_cidr"] {
		start, end = cmp.Or(start, assumed("192.168.99.3")), cmp.Or(end, assumed("192.168.99.254"))
	}
	var pool *yaml.Node
	if either := cmp.Or(start, end); either != nil {
		pool = a.from(either, keys(
			entry{"start", cmp.Or(a.copyText(start), placeholder("the pool's first address"))},
			entry{"end", cmp.Or(a.copyText(end), placeholder("the pool's last address"))},
		))
	}
	return keys(entry{"name", word("nodes")}, entry{"cidr", a.copyText(cidr)}, entry{"create", literal("true")},
		entry{"pool", pool}, entry{"nameservers", a.resolveAll(a.own("dns_nameservers"), a.copyText)})
}

// count is nil for a type that the cluster does without.
func (a *inventory) count(t serverType) *setting {
	if t.count != "" {
		count := cmp.Or(a.own(t.count), assumed(cluster.Placeholder))
		if t.role.HostType != "" && !count.isPlaceholder() && a.number(count) == 0 {
			return nil
		}
		return count
	}
	// Before there was a choice of load balancer, several masters got a server for it.
	wanted := a.own("use_vm_load_balancer")
	if wanted == nil && a.own("use_lbaas_load_balancer") == nil {
		if wanted = a.own("num_masters"); !wanted.isPlaceholder() && a.number(wanted) < 2 {
			return nil
		} else if !wanted.isPlaceholder() {
			a.warn(wanted, "several masters get an lb server, as before 3.10; remove that role if you had none")
		}
	} else if !a.flag(wanted) {
		return nil
	}
	if wanted.isPlaceholder() {
		return wanted
	}
	return wanted.with("1")
}

func (a *inventory) roleKeys(t serverType, domain *setting) *yaml.Node {
	count := a.count(t)
	if count == nil {
		return nil
	}
	format := cmp.Or(a.own(t.stem+"_hostname"), assumed(cluster.Placeholder))
	if text := a.text(format); text != cluster.Placeholder {
		format = format.with(text + "-%index%")
	}
	var skipped, groups, metadata *yaml.Node
	if t.stem == "node" {
		skipped = a.resolveAll(a.own("nodes_to_remove"), a.copyNumber)
	}
	if !domain.isPlaceholder() {
		groups, metadata = a.from(domain, list(word(t.group+"."+domain.Text))), keys(entry{"group", word(t.group + "." + domain.Text)})
	}
	// muster tells an infra node by the usual node group. With another, the role must say what it is, and open the router's ports.
	nodeGroup, hostType := a.nodeGroup(t), t.role.HostType
	var ports *yaml.Node
	if t.stem == "infra" && nodeGroup.Value != t.role.NodeGroup {
		hostType, ports = "infra", list(literal("80"), literal("443"), literal("1936"))
	}
	return keys(
		entry{"name", word(t.role.Name)},
		entry{"kind", word(string(t.role.Kind))},
		entry{"count", a.copyNumber(count)},
		entry{"skipIndexes", skipped},
		entry{"hostnameFormat", a.copyText(format)},
		entry{"nodeGroup", nodeGroup},
		entry{"hostType", word(hostType)},
		entry{"ports", ports},
		entry{"image", cmp.Or(a.copyText(a.image(t)), placeholder("the image's name"))},
		entry{"flavor", cmp.Or(a.copyText(a.own(t.stem+"_flavor", "default_flavor")), placeholder("the flavor's name"))},
		entry{"volume", a.volume(t)},
		entry{"floatingIP", a.floatingIP(t)},
		entry{"serverGroup", a.serverGroup(t)},
		entry{"nodeLabels", a.nodeLabels(t)},
		entry{"metadata", metadata},
		entry{"inventory", keys(entry{"groups", groups})},
	)
}

// nodeGroup is the role's own variable for masters, infra and app nodes. Upstream gives cns nodes no choice.
func (a *inventory) nodeGroup(t serverType) *yaml.Node {
	stem, found := map[string]string{"master": "master", "infra": "infra", "node": "compute"}[t.stem]
	if !found {
		return nil
	}
	return cmp.Or(a.copyText(a.own(stem+"_group_name")), word(t.role.NodeGroup))
}

func (a *inventory) image(t serverType) *setting {
	image := a.own(t.stem+"_image", t.stem+"_image_name", "default_image_name")
	if sample := a.lookUp(prefix + t.stem + "_image_name"); sample.isSet() && sample.done {
		a.warn(sample, "openshift-ansible's sample has this name, but only %s_image was read; the role now gets this image", t.stem)
	}
	return image
}

func (a *inventory) volume(t serverType) *yaml.Node {
	if ephemeral := a.own("ephemeral_volumes"); ephemeral.isPlaceholder() {
		return placeholder("{size: GB}; or remove the key, for no volume")
	} else if a.flag(ephemeral) {
		return nil
	}
	return keys(entry{"size", a.copyNumber(a.own(t.stem+"_volume_size", "docker_volume_size"))})
}

func (a *inventory) floatingIP(t serverType) *yaml.Node {
	for _, stem := range t.floating {
		if wanted := a.own(stem + "_floating_ip"); wanted.isPlaceholder() {
			return placeholder("true or false")
		} else if wanted != nil && !a.flag(wanted) {
			return literal("false")
		}
	}
	return nil
}

func (a *inventory) serverGroup(t serverType) *yaml.Node {
	policies := a.items(a.own(t.stem + "_server_group_policies"))
	if len(policies) == 0 {
		return nil
	}
	for _, extra := range policies[1:] {
		a.skip(extra, "a server group has one policy")
	}
	return keys(entry{"policy", a.copyText(a.resolve(policies[0]))})
}

func (a *inventory) nodeLabels(t serverType) *yaml.Node {
	if t.role.Kind != rolekind.Worker || t.role.HostType != "" {
		return nil
	}
	byType := a.own("cluster_node_labels")
	if byType.isPlaceholder() {
		return placeholder("{label: value}")
	}
	for _, s := range a.entries(byType) {
		if s.Key != "app" && s.Key != "infra" {
			a.skip(s, "only app and infra nodes get labels from here")
		}
	}
	labels := a.resolve(byType.get(t.role.Name))
	if labels == nil || labels.isPlaceholder() {
		return a.copyText(labels)
	}
	resolved := *labels
	resolved.children = nil
	for _, label := range a.entries(labels) {
		if value := a.resolve(label); value != nil && value != label {
			label = label.with(a.text(value))
		}
		resolved.children = append(resolved.children, label)
	}
	return a.copyTexts(&resolved)
}
