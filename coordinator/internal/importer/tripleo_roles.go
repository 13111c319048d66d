package importer

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	rolekind "github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// maxNodes is the cluster file's limit, which is needed before any node is named.
const maxNodes = 10_000

type role struct {
	// Role has what gives the nodes their names.
	cluster.Role
	stock stockRole
	// data is the role's item of roles data, if there is that.
	data, count, format *setting
	// bareMetal is its item of a bare metal file, and instances are the provisioned ones of that, by index.
	bareMetal *setting
	instances map[int]*setting
	networks  []*network
	// subnets has the name of its subnet, for each network where the files give one.
	subnets map[*network]*setting
	// onOtherLeaf says that its subnet of ctlplane is not the one that the cluster file has.
	onOtherLeaf bool
	// addresses are read by index. One that is nil is not known.
	addresses map[*network][]*setting
}

// stockRole is a role that TripleO has without roles data. Its aliases are old names of parameters, which hold in any case.
type stockRole struct {
	name, count, format string
	networks            []string
	aliases             map[string]string
}

var stockRoles = []stockRole{
	{"Controller", "1", "", []string{"External", "InternalApi", "Storage", "StorageMgmt", "Tenant"},
		map[string]string{"flavor": "OvercloudControlFlavor", "image": "controllerImage", "extraconfig": "controllerExtraConfig"}},
	{"Compute", "1", "%stackname%-novacompute-%index%", []string{"InternalApi", "Tenant", "Storage"},
		map[string]string{"image": "NovaImage", "ips": "NovaComputeIPs", "scheduler_hints": "NovaComputeSchedulerHints",
			"metadata": "NovaComputeServerMetadata", "extraconfig": "NovaComputeExtraConfig"}},
	{"BlockStorage", "0", "", []string{"InternalApi", "Storage", "StorageMgmt"}, nil},
	{"ObjectStorage", "0", "", []string{"InternalApi", "Storage", "StorageMgmt"},
		map[string]string{"flavor": "OvercloudSwiftStorageFlavor", "image": "SwiftStorageImage", "ips": "SwiftStorageIPs", "metadata": "SwiftStorageServerMetadata"}},
	{"CephStorage", "0", "", []string{"Storage", "StorageMgmt"}, nil},
}

// addRole returns the role of that name, which it adds if need be.
func (o *overcloud) addRole(name string) *role {
	if i := slices.IndexFunc(o.roles, func(r *role) bool { return r.Name == name }); i >= 0 {
		return o.roles[i]
	}
	r := &role{Role: cluster.Role{Name: name}, subnets: map[*network]*setting{}, addresses: map[*network][]*setting{}}
	if i := slices.IndexFunc(stockRoles, func(s stockRole) bool { return s.name == name }); i >= 0 {
		r.stock = stockRoles[i]
	}
	o.roles = append(o.roles, r)
	return r
}

func (o *overcloud) findRoles() {
	for _, data := range o.roleData {
		r := o.addRole(data.get("name").Text)
		r.data, r.stock.count, r.stock.format = data, "", ""
	}
	for _, item := range o.bareMetal {
		o.addRole(item.get("name").Text).bareMetal = item
	}
	for _, stock := range stockRoles {
		usual := stock.count != "0" && len(o.bareMetal) == 0
		if len(o.roleData) == 0 && (usual || o.parameter(stock.name+"Count") != nil) {
			o.addRole(stock.name)
		}
	}
	total := 0
	for _, r := range o.roles {
		r.count = o.first(o.parameter(r.Name+"Count"), o.bareMetalCount(r), r.data.get("CountDefault"),
			assumed(cmp.Or(r.stock.count, "0")))
		if r.Count = o.number(r.count); r.Count > maxNodes-total {
			o.fail(r.count, "this takes the cluster past %d nodes, the limit; lower the count", maxNodes)
			return
		}
		total += r.Count
		r.format = o.first(o.parameter(r.Name+"HostnameFormat"), r.bareMetalFormat(), r.data.get("HostnameFormatDefault"),
			assumed(cmp.Or(r.stock.format, "%stackname%-"+strings.ToLower(strings.ReplaceAll(r.Name, "_", "-"))+"-%index%")))
		if r.HostnameFormat = o.text(r.format); len(r.HostnameFormat) > 255 {
			o.fail(r.format, "is far too long; a host name has at most 63 characters")
		}
		o.findRemovals(r)
		o.placeInstances(r)
		o.text(r.data.get("uses_deprecated_params"))
	}
}

func (o *overcloud) findRemovals(r *role) {
	for _, policy := range o.items(o.parameter(r.Name + "RemovalPolicies")) {
		for _, item := range o.items(o.mapping(policy).get("resource_list")) {
			if index, err := strconv.Atoi(item.Text); err != nil || index < 0 {
				o.skip(item, "only the stack knows which node this is; add its index to the role's skipIndexes")
			} else {
				r.SkipIndexes = append(r.SkipIndexes, o.number(item))
			}
		}
	}
	if mode := o.parameter(r.Name + "RemovalPoliciesMode"); mode != nil && o.text(mode) != "update" {
		o.warn(mode, "the stack also remembers the indexes that earlier updates removed; add them to the role's skipIndexes")
	}
}

// alias returns the old name of one of the role's parameters, or "".
func (o *overcloud) alias(r *role, what string) string {
	return cmp.Or(o.text(r.data.get("deprecated_param_"+what)), r.stock.aliases[what])
}

// choice returns a flavor or an image. What a bare metal file provisions wins, and then an old parameter that is not at its default.
func (o *overcloud) choice(r *role, what, name, defaultKey, usual string, provisioned *setting) *yaml.Node {
	old, fallback := o.parameter(o.alias(r, what)), cmp.Or(r.data.get(defaultKey), assumed(usual))
	if old != nil && old.Text == fallback.Text {
		return o.copyText(o.first(provisioned, o.parameter(name), old, fallback))
	}
	return o.copyText(o.first(provisioned, old, o.parameter(name), fallback))
}

// hostnameMap keeps the keys that some role generates, at any index.
func (o *overcloud) hostnameMap() *yaml.Node {
	spec, wanted := o.spec(nil), map[string]bool{}
	nodes := spec.Nodes()
	for _, node := range nodes {
		wanted[node.Name] = true
	}
	var formats []*regexp.Regexp
	for _, r := range o.roles {
		pattern := regexp.QuoteMeta(strings.ToLower(strings.ReplaceAll(r.HostnameFormat, "%stackname%", o.stack)))
		formats = append(formats, regexp.MustCompile("^"+strings.ReplaceAll(pattern, "%index%", "(0|[1-9][0-9]*)")+"$"))
	}
	var entries []entry
	for _, s := range o.entries(o.parameter("HostnameMap")) {
		from := strings.ToLower(s.Key)
		if !slices.ContainsFunc(formats, func(format *regexp.Regexp) bool { return format.MatchString(from) }) {
			s.done = true
			o.warn(s, "this key matches no host, and is not carried over; check --stack and the role's HostnameFormat%s", likeNames(nodes))
			continue
		} else if !wanted[from] {
			o.warn(s, "this key matches no host at the present counts; it is kept for when the role grows")
		}
		entries = append(entries, entry{from, o.copyLowerCase(s)})
	}
	return keys(append(entries, o.instanceNames(entries)...)...)
}

// likeNames shows the first name of the first few roles.
func likeNames(nodes []cluster.Node) string {
	var names []string
	for i := 0; i < len(nodes) && len(names) < 4; i += nodes[i].Role.Count {
		names = append(names, nodes[i].Name)
	}
	if len(names) == 0 {
		return ""
	}
	return " (hosts are named like " + strings.Join(names, ", ") + ")"
}

// spec has enough to name the nodes.
func (o *overcloud) spec(hostnames *yaml.Node) *cluster.Spec {
	spec := &cluster.Spec{Name: o.stack, HostnameMap: map[string]string{}}
	for _, r := range o.roles {
		spec.Roles = append(spec.Roles, r.Role)
	}
	for pair := range slices.Chunk(always(hostnames).Content, 2) {
		spec.HostnameMap[pair[0].Value] = pair[1].Value
	}
	return spec
}

// services are what ServiceNetMap says.
type services struct {
	entries        []entry
	serviceNetwork string
	// names gives each service its name, by serviceKey. hostnames gives a role the network of its own names.
	names, hostnames map[string]string
}

// serviceKey is the same for OS::TripleO::Services::MySQL and for MysqlNetwork.
func serviceKey(name string) string {
	return notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(name, "OS::TripleO::Services::")), "")
}

func (o *overcloud) serviceNetMap() services {
	found := services{serviceNetwork: o.networkOr("internal_api"), hostnames: map[string]string{},
		names: map[string]string{"openshiftmaster": "openshift_master", "openshiftworker": "openshift_worker", "openshiftinfra": "openshift_infra"}}
	for _, s := range o.entries(o.mapParameter("ServiceNetMapDefaults", "ServiceNetMap")) {
		service, isService := strings.CutSuffix(s.Key, "Network")
		roleName, isRole := strings.CutSuffix(service, "HostnameResolve")
		if !isService || isRole && !slices.ContainsFunc(o.roles, func(r *role) bool { return r.Name == roleName }) {
			o.skip(s, "it names no service, and no role of these files")
			continue
		}
		network := o.networkOr(o.text(s))
		if network == ctlplane && s.Text != ctlplane {
			o.warn(s, "the files have no such network, so ctlplane stands for it")
		}
		switch key := serviceKey(service); {
		case isRole:
			found.hostnames[roleName] = network
		case key == "openshiftmaster":
			found.serviceNetwork = network
		default:
			found.names[key] = snakeCase(service)
			found.entries = append(found.entries, entry{snakeCase(service), o.from(s, word(network))})
		}
	}
	return found
}

// servicesOf returns those of a role's services that mean something to muster.
func (o *overcloud) servicesOf(r *role, known services) []string {
	listed := o.first(o.parameter(r.Name+"Services"), r.data.get("ServicesDefault"))
	var names []string
	items := o.items(listed)
	for _, item := range items {
		if name := known.names[serviceKey(item.Text)]; name != "" && !slices.Contains(names, name) && !isOff(o.registry.get(item.Text)) {
			names = append(names, name)
		}
		item.done = true
	}
	if len(items) > len(names) {
		o.skip(listed, "%s; muster installs none, and keeps the names only of OpenShift's and those in ServiceNetMap", text.Count(len(items)-len(names), "service"))
	}
	return names
}

// openShiftKeys returns a role's kind, node group and Ansible variables.
func (o *overcloud) openShiftKeys(r *role, services []string) (kind rolekind.Kind, group, vars *yaml.Node) {
	own := func(name string) *setting {
		return o.first(o.mapping(o.parameter(r.Name+"Parameters")).get(name), o.mapping(r.data.get("RoleParametersDefault")).get(name))
	}
	const groupName = "OpenShiftNodeGroupName"
	kind, varsName := rolekind.Worker, "OpenShiftWorkerNodeVars"
	var usual *setting
	switch {
	case slices.Contains(services, "openshift_master"):
		kind, varsName, usual = rolekind.Master, "OpenShiftMasterNodeVars", assumed("node-config-master-infra")
	case slices.Contains(services, "openshift_infra"):
		usual = assumed("node-config-infra")
	case slices.Contains(services, "openshift_worker"):
		usual = o.parameter(groupName)
	default:
		return "", nil, nil
	}
	return kind, o.copyText(cmp.Or(own(groupName), usual)), o.copyVariables(o.entries(cmp.Or(own(varsName), o.parameter(varsName))))
}

func (o *overcloud) roleKeys(r *role, known services) *yaml.Node {
	services := o.servicesOf(r, known)
	kind, group, vars := o.openShiftKeys(r, services)
	networks := []string{ctlplane}
	fixed := []entry{{ctlplane, o.fixedIPs(r, o.ctlplane)}}
	for _, n := range r.networks {
		networks, fixed = append(networks, n.musterName()), append(fixed, entry{n.musterName(), o.fixedIPs(r, n)})
	}
	usual := "internal_api"
	if strings.HasPrefix(r.Name, "Ceph") {
		usual = "storage"
	}
	hostnameNetwork := cmp.Or(known.hostnames[r.Name], o.networkOr(usual))
	if n := o.networkOf(r, hostnameNetwork); n != nil {
		hostnameNetwork = n.musterName()
	}
	if hostnameNetwork == known.serviceNetwork {
		hostnameNetwork = ""
	}
	var skipped []*yaml.Node
	for _, index := range slices.Compact(slices.Sorted(slices.Values(r.SkipIndexes))) {
		skipped = append(skipped, literal(strconv.Itoa(index)))
	}
	return o.from(cmp.Or(r.data, r.bareMetal), keys(
		entry{"name", word(r.Name)},
		entry{"kind", word(string(kind))},
		entry{"count", o.copyNumber(r.count)},
		entry{"skipIndexes", list(skipped...)},
		entry{"hostnameFormat", o.copyText(r.format)},
		entry{"nodeGroup", group},
		entry{"image", o.choice(r, "image", r.Name+"Image", "ImageDefault", "overcloud-full", o.bareMetalImage(r))},
		entry{"flavor", o.choice(r, "flavor", "Overcloud"+r.Name+"Flavor", "FlavorDefault", "baremetal", nil)},
		entry{"sshUser", o.copyText(o.bareMetalDefault(r, "user_name"))},
		entry{"networks", words(networks)},
		entry{"hostnameNetwork", word(hostnameNetwork)},
		entry{"fixedIPs", keys(fixed...)},
		entry{"schedulerHints", o.copyTexts(o.mapParameter(o.alias(r, "scheduler_hints"), r.Name+"SchedulerHints"))},
		entry{"metadata", o.copyTexts(o.mapParameter(o.alias(r, "metadata"), r.Name+"ServerMetadata"))},
		entry{"services", words(services)},
		entry{"extraConfig", o.copyData(o.entries(o.mapParameter(o.alias(r, "extraconfig"), r.Name+"ExtraConfig")))},
		entry{"inventory", keys(entry{"vars", vars})},
	))
}

// fixedIPs lists an address for each index up to the last node's, and any more that the files have.
func (o *overcloud) fixedIPs(r *role, n *network) *yaml.Node {
	addresses := r.addresses[n]
	if len(addresses) == 0 {
		return nil
	}
	skipped := map[int]bool{}
	for _, index := range r.SkipIndexes {
		skipped[index] = true
	}
	var items []*yaml.Node
	for index, nodes := 0, 0; index < len(addresses) || nodes < r.Count; index++ {
		item := placeholder("the files have no address for index " + strconv.Itoa(index))
		if index < len(addresses) && addresses[index] != nil {
			item = o.from(addresses[index], word(o.address(addresses[index]).String()))
		} else if skipped[index] {
			item = word(netip.IPv4Unspecified().String())
			item.LineComment = "a skipped index"
		}
		if items = append(items, item); !skipped[index] {
			nodes++
		}
	}
	return list(items...)
}
