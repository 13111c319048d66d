package ansible

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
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

// servers describes the servers that the OpenStack role would make.
type servers struct{ *variables }

func (v servers) keys() *yaml.Node {
	domain := v.domain()
	roles := importer.Each(serverTypes, func(t serverType) *yaml.Node { return v.roleKeys(t, domain) })
	var metadata *yaml.Node
	if !domain.IsPlaceholder() {
		metadata = importer.Keys("clusterid", domain.Text)
	}
	provider := v.own("provider_network_name")
	return importer.ClusterFile(v.clusterName(), domain, importer.OnOpenStack(v.cloudKeys(provider)),
		"apiPort", v.variable("openshift_master_api_port").CopyNumber(),
		"networks", []any{v.networkKeys(provider)},
		"metadata", metadata,
		"defaults", importer.Keys("keyName", v.own("keypair_name"), "sshUser", v.own("user")),
		"roles", importer.Commented("Each image needs cloud-init and systemd.", roles),
	)
}

func (v servers) domain() *setting {
	domain := v.own("full_dns_domain")
	if domain == nil {
		id := v.own("clusterid")
		domain = v.required("public_dns_domain")
		if label := strings.TrimSpace(id.Take()); label == cluster.Placeholder {
			domain = id
		} else if label != "" && domain.Take() != cluster.Placeholder {
			domain = domain.With(label + "." + domain.Text)
		}
	}
	return domain.Rewrite(func(text string) string { return strings.TrimSuffix(strings.ToLower(text), ".") })
}

// copyOr copies a single value, or else returns a placeholder.
func copyOr(s *setting, wanted string) *yaml.Node {
	return cmp.Or(importer.Node(s), importer.Placeholder(wanted))
}

// when builds a key's value if a switch is on. It is a placeholder if only Ansible can tell.
func when(s *setting, build func() *yaml.Node) *yaml.Node {
	if s.IsPlaceholder() {
		return importer.Placeholder("{} to turn this on; or remove the key")
	} else if !s.Flag() {
		return nil
	}
	return s.Gives(importer.Always(build()))
}

// resolveAll works out each item of a list.
func (v servers) resolveAll(s *setting) []*setting { return importer.Each(s.Items(), v.resolve) }

func (v servers) cloudKeys(provider *setting) *yaml.Node {
	var external *yaml.Node
	if provider == nil {
		external = copyOr(v.own("external_network_name"), "the network of the router's gateway and the floating IPs")
	}
	ingress := func(name string) []*setting { return v.resolveAll(v.own(name + "_ingress_cidr")) }
	return importer.Keys(
		"externalNetwork", external,
		"ingress", importer.Keys("ssh", ingress("ssh"), "api", ingress("lb"), "node", ingress("node")),
		"loadBalancer", when(v.own("use_lbaas_load_balancer"), func() *yaml.Node { return nil }),
		"flannel", when(v.variable("openshift_use_flannel"), func() *yaml.Node {
			return importer.Keys("cidr", v.variable("osm_cluster_network_cidr"))
		}),
		"kuryr", when(v.variable("openshift_use_kuryr"), v.kuryrKeys),
	)
}

func (v servers) kuryrKeys() *yaml.Node {
	subports := v.variable("openshift_kuryr_precreate_subports")
	if subports != nil && slices.Contains([]string{"false", "no", "off"}, strings.ToLower(subports.Text)) {
		subports = nil
	}
	if trunks := v.variable("use_trunk_ports"); trunks.IsFalse() {
		trunks.Warn("under Kuryr, muster gives every master and worker a trunk")
	}
	return importer.Keys(
		"podCIDR", v.own("kuryr_pod_subnet_cidr"),
		"serviceCIDR", v.own("kuryr_service_subnet_cidr"),
		"subports", subports.CopyNumber(),
		"deviceOwner", v.variable("openshift_kuryr_device_owner"),
	)
}

func (v servers) networkKeys(provider *setting) *yaml.Node {
	if provider != nil {
		return importer.Keys("name", "nodes", "cidr", importer.Placeholder("the provider network's range"),
			"existing", provider, "providerNetwork", true)
	}
	if subnet := v.own("node_subnet_name"); subnet != nil {
		return importer.Keys("name", "nodes", "cidr", importer.Placeholder("the existing subnet's range"),
			"existing", importer.Placeholder("the network that has the subnet"), "subnet", subnet)
	}
	cidr, start, end := v.required("subnet_cidr"), v.own("pool_start"), v.own("pool_end")
	if cidr.Text == usual["subnet_cidr"] {
		start, end = cmp.Or(start, v.job.Assumed("192.168.99.3")), cmp.Or(end, v.job.Assumed("192.168.99.254"))
	}
	var pool *yaml.Node
	if either := cmp.Or(start, end); either != nil {
		pool = either.Gives(importer.Keys(
			"start", copyOr(start, "the pool's first address"),
			"end", copyOr(end, "the pool's last address"),
		))
	}
	return importer.Keys("name", "nodes", "cidr", cidr, "create", true,
		"pool", pool, "nameservers", v.resolveAll(v.own("dns_nameservers")))
}

// count is nil for a type that the cluster does without.
func (v servers) count(t serverType) *setting {
	if t.count != "" {
		count := v.required(t.count)
		if t.role.HostType != "" && !count.IsPlaceholder() && count.Number() == 0 {
			return nil
		}
		return count
	}
	// Before there was a choice of load balancer, several masters got a server for it.
	wanted := v.own("use_vm_load_balancer")
	if wanted == nil && v.own("use_lbaas_load_balancer") == nil {
		wanted = v.own("num_masters")
		if !wanted.IsPlaceholder() && wanted.Number() < 2 {
			return nil
		} else if !wanted.IsPlaceholder() {
			wanted.Warn("several masters get an lb server, as before 3.10; remove that role if you had none")
		}
	} else if !wanted.Flag() {
		return nil
	}
	return wanted.Rewrite(func(string) string { return "1" })
}

func (v servers) roleKeys(t serverType, domain *setting) *yaml.Node {
	count := v.count(t)
	if count == nil {
		return nil
	}
	format := v.required(t.stem + "_hostname").Rewrite(func(text string) string { return text + "-%index%" })
	var skipped []*yaml.Node
	var groups, metadata *yaml.Node
	if t.stem == "node" {
		skipped = importer.Each(v.resolveAll(v.own("nodes_to_remove")), (*setting).CopyNumber)
	}
	if !domain.IsPlaceholder() {
		groups, metadata = domain.Gives([]string{t.group + "." + domain.Text}), importer.Keys("group", t.group+"."+domain.Text)
	}
	// muster tells an infra node by the usual node group. With another, the role must say what it is, and open the router's ports.
	nodeGroup, hostType := v.nodeGroup(t), t.role.HostType
	var ports []int
	if t.stem == "infra" && nodeGroup.Value != t.role.NodeGroup {
		hostType, ports = "infra", []int{80, 443, 1936}
	}
	return importer.Keys(
		"name", t.role.Name,
		"kind", t.role.Kind,
		"count", count.CopyNumber(),
		"skipIndexes", skipped,
		"hostnameFormat", format,
		"nodeGroup", nodeGroup,
		"hostType", hostType,
		"ports", ports,
		"image", copyOr(v.image(t), "the image's name"),
		"flavor", copyOr(v.own(t.stem+"_flavor", "default_flavor"), "the flavor's name"),
		"volume", v.volume(t),
		"floatingIP", v.floatingIP(t),
		"serverGroup", v.serverGroup(t),
		"nodeLabels", v.nodeLabels(t),
		"metadata", metadata,
		"inventory", importer.Keys("groups", groups),
	)
}

// nodeGroup is the role's own variable for masters, infra and app nodes. Upstream gives cns nodes no choice.
func (v servers) nodeGroup(t serverType) *yaml.Node {
	stem, found := map[string]string{"master": "master", "infra": "infra", "node": "compute"}[t.stem]
	if !found {
		return nil
	}
	return cmp.Or(importer.Node(v.own(stem+"_group_name")), importer.Node(t.role.NodeGroup))
}

func (v servers) image(t serverType) *setting {
	image := v.own(t.stem+"_image", t.stem+"_image_name", "default_image_name")
	if sample := v.lookUp(prefix + t.stem + "_image_name"); sample.IsSet() && sample.Done {
		sample.Warn("openshift-ansible's sample has this name, but only %s_image was read; the role now gets this image", t.stem)
	}
	return image
}

func (v servers) volume(t serverType) *yaml.Node {
	if ephemeral := v.own("ephemeral_volumes"); ephemeral.IsPlaceholder() {
		return importer.Placeholder("{size: GB}; or remove the key, for no volume")
	} else if ephemeral.Flag() {
		return nil
	}
	return importer.Keys("size", v.own(t.stem+"_volume_size", "docker_volume_size").CopyNumber())
}

func (v servers) floatingIP(t serverType) *yaml.Node {
	for _, stem := range t.floating {
		if wanted := v.own(stem + "_floating_ip"); wanted.IsPlaceholder() {
			return importer.Placeholder("true or false")
		} else if wanted.IsFalse() {
			return importer.Node(false)
		}
	}
	return nil
}

func (v servers) serverGroup(t serverType) *yaml.Node {
	policies := v.own(t.stem + "_server_group_policies").Items()
	if len(policies) == 0 {
		return nil
	}
	for _, extra := range policies[1:] {
		extra.Skip("a server group has one policy")
	}
	return importer.Keys("policy", v.resolve(policies[0]))
}

func (v servers) nodeLabels(t serverType) *yaml.Node {
	if t.role.Kind != rolekind.Worker || t.role.HostType != "" {
		return nil
	}
	byType := v.own("cluster_node_labels")
	if byType.IsPlaceholder() {
		return importer.Placeholder("{label: value}")
	}
	for _, s := range byType.Entries() {
		if s.Key != "app" && s.Key != "infra" {
			s.Skip("only app and infra nodes get labels from here")
		}
	}
	labels := v.resolve(byType.Get(t.role.Name))
	if labels == nil || labels.IsPlaceholder() {
		return importer.Node(labels)
	}
	resolved := labels.WithKeys()
	for _, label := range labels.Entries() {
		if value := v.resolve(label); value != nil && value != label {
			label = label.With(value.Take())
		}
		resolved.Children = append(resolved.Children, label)
	}
	return resolved.CopyTexts()
}
