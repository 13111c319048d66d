package heat

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/internal/cluster"
	rolekind "github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

type role struct {
	env *environment
	// These four give the nodes their names.
	Name, HostnameFormat string
	Count                int
	SkipIndexes          []int
	stock                stockRole
	// data is the role's item of roles data, if there is that.
	data, count, format *setting
	// bareMetal is its item of a bare metal file, and instances are the provisioned ones of that, by index.
	bareMetal *setting
	instances map[int]*setting
	// networks start with ctlplane.
	networks []*network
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
	if r := importer.Find(o.roles, func(r *role) bool { return r.Name == name }); r != nil {
		return r
	}
	r := &role{env: o.env, Name: name, subnets: map[*network]*setting{}, addresses: map[*network][]*setting{}}
	r.stock = importer.Find(stockRoles, func(s stockRole) bool { return s.name == name })
	o.roles = append(o.roles, r)
	return r
}

func (o *overcloud) findRoles() {
	for _, data := range o.roleData {
		r := o.addRole(data.Get("name").Text)
		r.data, r.stock.count = data, ""
	}
	for _, item := range o.bareMetal {
		o.addRole(item.Get("name").Text).bareMetal = item
	}
	for _, stock := range stockRoles {
		usual := stock.count != "0" && len(o.bareMetal) == 0
		if len(o.roleData) == 0 && (usual || o.env.parameter(stock.name+"Count") != nil) {
			o.addRole(stock.name)
		}
	}
	total := 0
	for _, r := range o.roles {
		r.count = importer.First(r.parameter("Count"), r.bareMetalCount(), r.data.Get("CountDefault"),
			o.env.Assumed(cmp.Or(r.stock.count, "0")))
		r.Count = r.count.Number()
		if r.Count > importer.MaxNodes-total {
			r.count.Fail("this takes the cluster past %d nodes, the limit; lower the count", importer.MaxNodes)
			return
		}
		total += r.Count
		r.format = r.findFormat()
		r.HostnameFormat = r.format.Take()
		if len(r.HostnameFormat) > 255 {
			r.format.Fail("is far too long; a host name has at most 63 characters")
		}
		r.findRemovals()
		r.placeInstances()
		r.data.Get("uses_deprecated_params").Take()
	}
}

// findFormat returns the role's format for host names. Provisioning never reads HostnameFormatDefault.
func (r *role) findFormat() *setting {
	plain := "%stackname%-" + strings.ToLower(strings.ReplaceAll(r.Name, "_", "-")) + "-%index%"
	stock := cmp.Or(r.stock.format, plain)
	var provisioned *setting
	if r.bareMetal != nil {
		provisioned = cmp.Or(r.bareMetal.Get("hostname_format"), r.bareMetal.With(stock))
	}
	if r.data != nil {
		stock = plain
	}
	return importer.First(r.parameter("HostnameFormat"), provisioned, r.data.Get("HostnameFormatDefault"), r.env.Assumed(stock))
}

// parameter returns the parameter that is named for the role, with a suffix.
func (r *role) parameter(suffix string) *setting { return r.env.parameter(r.Name + suffix) }

// mapParameter merges such a parameter over its old alias.
func (r *role) mapParameter(alias, suffix string) *setting {
	return r.env.mapParameter(r.alias(alias), r.Name+suffix)
}

func (r *role) findRemovals() {
	for _, policy := range r.parameter("RemovalPolicies").Items() {
		for _, item := range policy.Map().Get("resource_list").Items() {
			if index, err := strconv.Atoi(item.Text); err != nil || index < 0 {
				item.Skip("only the stack knows which node this is; add its index to the role's skipIndexes")
			} else {
				r.SkipIndexes = append(r.SkipIndexes, item.Number())
			}
		}
	}
	if mode := r.parameter("RemovalPoliciesMode"); mode != nil && mode.Take() != "update" {
		mode.Warn("the stack also remembers the indexes that earlier updates removed; add them to the role's skipIndexes")
	}
}

// alias returns the old name of one of the role's parameters, or "".
func (r *role) alias(what string) string {
	return cmp.Or(r.data.Get("deprecated_param_"+what).Take(), r.stock.aliases[what])
}

// choice returns a flavor or an image. What a bare metal file provisions wins, and then an old parameter that is not at its default.
func (r *role) choice(what, name, defaultKey, usual string, provisioned *setting) *setting {
	old, fallback := r.env.parameter(r.alias(what)), cmp.Or(r.data.Get(defaultKey), r.env.Assumed(usual))
	if old != nil && old.Text == fallback.Text {
		return importer.First(provisioned, r.env.parameter(name), old, fallback)
	}
	return importer.First(provisioned, old, r.env.parameter(name), fallback)
}

// hostnameMap keeps the keys that some role generates, at any index.
func (o *overcloud) hostnameMap() *yaml.Node {
	nodes, wanted := o.nodes(nil), map[string]bool{}
	for _, node := range nodes {
		wanted[node.Name] = true
	}
	formats := importer.Each(o.roles, func(r *role) *regexp.Regexp {
		pattern := regexp.QuoteMeta(strings.ToLower(strings.ReplaceAll(r.HostnameFormat, "%stackname%", o.env.stack)))
		return regexp.MustCompile("^" + strings.ReplaceAll(pattern, "%index%", "(0|[1-9][0-9]*)") + "$")
	})
	var entries []any
	mapped := map[string]bool{}
	for _, s := range o.env.parameter("HostnameMap").Entries() {
		from := strings.ToLower(s.Key)
		if !slices.ContainsFunc(formats, func(format *regexp.Regexp) bool { return format.MatchString(from) }) {
			s.Done = true
			s.Warn("this key matches no host, and is not carried over; check --stack and the role's HostnameFormat%s", likeNames(nodes))
			continue
		} else if !wanted[from] {
			s.Warn("this key matches no host at the present counts; it is kept for when the role grows")
		}
		mapped[from] = true
		entries = append(entries, from, s.Rewrite(strings.ToLower))
	}
	return importer.Keys(append(entries, o.instanceNames(mapped)...)...)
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

// nodes names the roles' nodes, given the cluster file's hostnameMap.
func (o *overcloud) nodes(hostnames *yaml.Node) []cluster.Node {
	spec := &cluster.Spec{Name: o.env.stack, HostnameMap: map[string]string{}}
	for _, r := range o.roles {
		spec.Roles = append(spec.Roles, cluster.Role{Name: r.Name, Count: r.Count, HostnameFormat: r.HostnameFormat, SkipIndexes: r.SkipIndexes})
	}
	for pair := range slices.Chunk(importer.Always(hostnames).Content, 2) {
		spec.HostnameMap[pair[0].Value] = pair[1].Value
	}
	return spec.Nodes()
}

// openShiftKeys returns a role's kind, node group and Ansible variables.
func (r *role) openShiftKeys(services []string) (kind rolekind.Kind, group *setting, vars *yaml.Node) {
	own := func(name string) *setting {
		return importer.First(r.parameter("Parameters").Map().Get(name), r.data.Get("RoleParametersDefault").Map().Get(name))
	}
	const groupName = "OpenShiftNodeGroupName"
	kind, varsName := rolekind.Worker, "OpenShiftWorkerNodeVars"
	var usual *setting
	switch {
	case slices.Contains(services, "openshift_master"):
		kind, varsName, usual = rolekind.Master, "OpenShiftMasterNodeVars", r.env.Assumed("node-config-master-infra")
	case slices.Contains(services, "openshift_infra"):
		usual = r.env.Assumed("node-config-infra")
	case slices.Contains(services, "openshift_worker"):
		usual = r.env.parameter(groupName)
	default:
		return "", nil, nil
	}
	return kind, cmp.Or(own(groupName), usual), importer.CopyVariables(cmp.Or(own(varsName), r.env.parameter(varsName)).Entries())
}

func (r *role) keys(known services, networkOr func(string) string) *yaml.Node {
	services := r.services(known)
	kind, group, vars := r.openShiftKeys(services)
	var fixed []any
	for _, n := range r.networks {
		fixed = append(fixed, n.musterName(), r.fixedIPs(n))
	}
	usual := "internal_api"
	if strings.HasPrefix(r.Name, "Ceph") {
		usual = "storage"
	}
	hostnameNetwork := cmp.Or(known.hostnames[r.Name], networkOr(usual))
	if n := namedLower(r.networks, hostnameNetwork); n != nil {
		hostnameNetwork = n.musterName()
	}
	if hostnameNetwork == known.serviceNetwork {
		hostnameNetwork = ""
	}
	return cmp.Or(r.data, r.bareMetal).Gives(importer.Keys(
		"name", r.Name,
		"kind", kind,
		"count", r.count.CopyNumber(),
		"skipIndexes", slices.Compact(slices.Sorted(slices.Values(r.SkipIndexes))),
		"hostnameFormat", r.format,
		"nodeGroup", group,
		"image", r.choice("image", r.Name+"Image", "ImageDefault", "overcloud-full", r.bareMetalImage()),
		"flavor", r.choice("flavor", "Overcloud"+r.Name+"Flavor", "FlavorDefault", "baremetal", nil),
		"sshUser", r.bareMetalDefault("user_name"),
		"networks", importer.Each(r.networks, (*network).musterName),
		"hostnameNetwork", hostnameNetwork,
		"fixedIPs", importer.Keys(fixed...),
		"schedulerHints", r.mapParameter("scheduler_hints", "SchedulerHints").CopyTexts(),
		"metadata", r.mapParameter("metadata", "ServerMetadata").CopyTexts(),
		"services", services,
		"extraConfig", importer.CopyData(r.mapParameter("extraconfig", "ExtraConfig").Entries()),
		"inventory", importer.Keys("vars", vars),
	))
}

// fixedIPs lists an address for each index up to the last node's, and any more that the files have.
func (r *role) fixedIPs(n *network) *yaml.Node {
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
		item := importer.Placeholder("the files have no address for index " + strconv.Itoa(index))
		if index < len(addresses) && addresses[index] != nil {
			item = addresses[index].Gives(addresses[index].Address())
		} else if skipped[index] {
			item = importer.Remarked(netip.IPv4Unspecified(), "a skipped index")
		}
		items = append(items, item)
		if !skipped[index] {
			nodes++
		}
	}
	return importer.Node(items)
}

// services are what ServiceNetMap says.
type services struct {
	entries        []any
	serviceNetwork string
	// names gives each service its name, by serviceKey. hostnames gives a role the network of its own names.
	names, hostnames map[string]string
}

// serviceKey is the same for OS::TripleO::Services::MySQL and for MysqlNetwork.
func serviceKey(name string) string {
	return strings.ReplaceAll(importer.SnakeCase(strings.TrimPrefix(name, "OS::TripleO::Services::")), "_", "")
}

func (o *overcloud) serviceNetMap() services {
	found := services{serviceNetwork: o.networkOr("internal_api"), hostnames: map[string]string{},
		names: map[string]string{"openshiftmaster": "openshift_master", "openshiftworker": "openshift_worker", "openshiftinfra": "openshift_infra"}}
	for _, s := range o.env.mapParameter("ServiceNetMapDefaults", "ServiceNetMap").Entries() {
		service, isService := strings.CutSuffix(s.Key, "Network")
		roleName, isRole := strings.CutSuffix(service, "HostnameResolve")
		if !isService || isRole && !slices.ContainsFunc(o.roles, func(r *role) bool { return r.Name == roleName }) {
			s.Skip("it names no service, and no role of these files")
			continue
		}
		network := o.networkOr(s.Take())
		if network == ctlplane && s.Text != ctlplane {
			s.Warn("the files have no such network, so ctlplane stands for it")
		}
		switch key := serviceKey(service); {
		case isRole:
			found.hostnames[roleName] = network
		case key == "openshiftmaster":
			found.serviceNetwork = network
		default:
			found.names[key] = importer.SnakeCase(service)
			found.entries = append(found.entries, importer.SnakeCase(service), s.Gives(network))
		}
	}
	return found
}

// services returns those of a role's services that mean something to muster.
func (r *role) services(known services) []string {
	listed := importer.First(r.parameter("Services"), r.data.Get("ServicesDefault"))
	var names []string
	items := listed.Items()
	for _, item := range items {
		if name := known.names[serviceKey(item.Text)]; name != "" && !slices.Contains(names, name) && !isOff(r.env.registry.Get(item.Text)) {
			names = append(names, name)
		}
		item.Done = true
	}
	if len(items) > len(names) {
		listed.Skip("%s; muster installs none, and keeps the names only of OpenShift's and those in ServiceNetMap", text.Count(len(items)-len(names), "service"))
	}
	return names
}
