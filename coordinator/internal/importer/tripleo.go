package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

// overcloud is what a set of TripleO's files describes.
type overcloud struct {
	*job
	stack string
	// documents are the files. The sections of the environments are taken out of them, and merged into the next three.
	documents                      []*setting
	defaults, parameters, registry *setting
	// strategies is parameter_merge_strategies.
	strategies map[string]string
	// These have the items of roles data, network data and bare metal files.
	roleData, netData, bareMetal []*setting
	roles                        []*role
	ctlplane                     *network
	networks                     []*network
}

// TripleO imports roles data, network data, bare metal files and environments, which it tells apart by their content.
func TripleO(stack string, files []File) (Result, error) {
	o := &overcloud{job: newJob(), stack: strings.ToLower(stack), strategies: map[string]string{}}
	if !stackName.MatchString(o.stack) {
		return Result{}, fmt.Errorf("the stack's name, %q, starts each host name; use up to 63 letters, digits and inner hyphens", stack)
	}
	for _, f := range files {
		if document := o.read(f); document != nil {
			o.add(document)
		}
	}
	if err := o.err(); err != nil {
		return Result{}, err
	} else if len(o.documents) == 0 {
		return Result{}, o.nothingFound()
	}
	o.findRoles()
	o.findNetworks()
	if err := o.err(); err != nil {
		return Result{}, err
	}
	root := o.clusterFile()
	for _, s := range append(o.documents, o.defaults, o.parameters, o.registry) {
		o.skipRest(s, tripleOReason)
	}
	return o.finish(root, "TripleO's files")
}

func (j *job) nothingFound() error {
	return errors.New(strings.Join(append(j.lines(j.notes), "the files hold no settings to import; check that they are the right ones"), "\n"))
}

var (
	stackName   = text.NewPattern(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	sections    = []string{"parameter_defaults", "parameters", "resource_registry", "parameter_merge_strategies", "encrypted_param_names", "event_sinks"}
	roleKeys    = []string{"CountDefault", "ServicesDefault", "HostnameFormatDefault", "RoleParametersDefault", "FlavorDefault", "ImageDefault", "networks", "tags"}
	networkKeys = []string{"name_lower", "vip", "vlan", "enabled", "ip_subnet", "ipv6_subnet", "allocation_pools", "gateway_ip", "subnets", "mtu"}
)

func (s *setting) hasAny(keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return s.Entry(key) != nil })
}

func (o *overcloud) add(document *setting) {
	itemsHave := func(keys []string) bool {
		return document.Kind == yaml.SequenceNode && slices.ContainsFunc(document.children, func(item *setting) bool { return item.hasAny(keys) })
	}
	switch isRoles, isNetworks := itemsHave(roleKeys), itemsHave(networkKeys); {
	case document.Entry("heat_template_version") != nil:
		o.skip(document, "the file is a Heat template; docs/moving-from-heat.md says what takes the place of each")
		return
	case document.hasAny(sections):
		o.addEnvironment(document)
	case itemsHave(bareMetalKeys):
		o.bareMetal = o.addNamed(o.bareMetal, document)
	case itemsHave([]string{"network"}):
		o.skip(document, "the file lists virtual IPs, and muster makes none; keep their addresses out of the pools")
	case isRoles && !isNetworks:
		o.roleData = o.addNamed(o.roleData, document)
	case isNetworks && !isRoles:
		o.netData = o.addNamed(o.netData, document)
	default:
		o.fail(document, "cannot tell what this file is; expected a list of roles (with ServicesDefault, CountDefault or networks), "+
			"a list of networks (with ip_subnet or name_lower), a bare metal file (with count or instances), "+
			"or an environment (with parameter_defaults or resource_registry)")
	}
	o.documents = append(o.documents, document)
}

// maxNamed bounds the work on a list of roles or networks. The cluster file's own limits are checked later.
const maxNamed = 256

// addNamed adds a file's roles or networks. Each takes the place of an earlier file's of the same name.
func (o *overcloud) addNamed(known []*setting, document *setting) []*setting {
	for _, item := range o.items(document) {
		name := o.text(o.mapping(item).get("name"))
		i := slices.IndexFunc(known, func(s *setting) bool { return s.get("name").Text == name })
		switch {
		case name == "" || name == cluster.Placeholder:
			o.fail(item, "this item has no name; give it one")
		case i >= 0 && slices.Contains(document.children, known[i]):
			o.fail(item, "line %d has the same name; keep one of the two", known[i].Line)
		case i >= 0:
			known[i] = o.replace(known[i], item)
		case len(known) == maxNamed:
			o.fail(item, "this is past the limit of %d items; import fewer", maxNamed)
			return known
		default:
			known = append(known, item)
		}
	}
	return known
}

func (o *overcloud) addEnvironment(document *setting) {
	for _, s := range o.entries(document.get("parameter_merge_strategies")) {
		if o.strategies[s.Key] = o.text(s); !slices.Contains([]string{"overwrite", "merge", "deep_merge"}, s.Text) {
			o.fail(s, "write overwrite, merge or deep_merge")
		}
	}
	lay := func(merged **setting, key string, combine func(base, over *setting) *setting) {
		section := o.mapping(document.get(key))
		if section == nil {
			return
		}
		if *merged == nil {
			*merged = &setting{Value: section.Value, file: section.file, opened: true}
		}
		merge(*merged, section, combine)
		section.done = true
	}
	lay(&o.defaults, "parameter_defaults", o.mergeParameter)
	lay(&o.parameters, "parameters", o.mergeParameter)
	lay(&o.registry, "resource_registry", o.replace)
}

func (o *overcloud) mergeParameter(base, over *setting) *setting {
	return o.mergeBy(cmp.Or(o.strategies[over.Key], o.strategies["default"]), base, over)
}

// mergeBy follows a strategy of Heat's. With none it does as "openstack overcloud deploy": maps merge, and all else is replaced.
func (o *overcloud) mergeBy(strategy string, base, over *setting) *setting {
	switch {
	case over.Null && base.isMap():
		return base
	case strategy == "overwrite" || base.Kind != over.Kind:
	case base.isMap() && strategy == "merge":
		return merge(base, over, o.replace)
	case base.isMap():
		return merge(base, over, func(base, over *setting) *setting { return o.mergeBy(strategy, base, over) })
	case base.Kind == yaml.SequenceNode && strategy != "":
		base.children = append(base.children, over.children...)
		return base
	case strategy != "" && base.isSet():
		o.warn(over, "under %s, Heat joins this to the value at %s:%d; here it replaces that", strategy, base.file, base.Line)
	}
	return o.replace(base, over)
}

func (o *overcloud) parameter(name string) *setting {
	return o.first(o.parameters.get(name), o.defaults.get(name))
}

// mapParameter merges maps key by key, each over those before it. An old alias goes first.
func (o *overcloud) mapParameter(names ...string) *setting {
	var merged *setting
	for _, name := range slices.Compact(names) {
		s := o.mapping(o.parameter(name))
		if s != nil && merged != nil {
			merge(merged, s, o.replace)
			s.done = true
		}
		merged = cmp.Or(merged, s)
	}
	return merged
}

// isOff reports whether resource_registry maps something to nothing.
func isOff(s *setting) bool {
	return s != nil && (s.Text == "OS::Heat::None" || strings.HasSuffix("/"+s.Text, "/noop.yaml"))
}

// script gives one of several commands the shell that TripleO ran it with. Without a #! line, a failing command would end it.
func (o *overcloud) script(name, shell string) *yaml.Node {
	s := o.parameter(name)
	if s == nil {
		return nil
	} else if o.holdsSecret(s) || secretInScript.MatchString(s.Text) {
		o.skip(s, secretReason)
		return nil
	}
	script := o.text(s)
	if strings.ContainsAny(strings.TrimSpace(script), "\n;") && !strings.HasPrefix(script, "#!") {
		script = "#!" + shell + "\n" + script
	}
	return o.from(s, word(script))
}

func (o *overcloud) clusterFile() *yaml.Node {
	hostnames := o.hostnameMap()
	o.findAddresses(hostnames)
	services := o.serviceNetMap()
	networks := []*yaml.Node{o.primaryKeys()}
	for _, n := range o.networks {
		networks = append(networks, o.networkKeys(n))
	}
	var roles []*yaml.Node
	for _, r := range o.roles {
		roles = append(roles, o.roleKeys(r, services))
	}
	var networkConfig *yaml.Node
	aboutNetworks := "The first network is the undercloud's, and must exist."
	if slices.ContainsFunc(o.roles, func(r *role) bool { return len(r.networks) > 0 }) {
		aboutNetworks += "\nAs on bare metal, muster only reserves the addresses on an unattached network, and networkConfig sets them up." +
			"\nFor virtual servers with a port on each network, remove unattached and networkConfig."
		networkConfig = commented("NIC templates are Heat's. Write the os-net-config file that each stands for, and name it here or in its role.",
			keys(entry{"osNetConfig", placeholder("docs/customise-nodes.md has an example")}))
	}
	global := o.mapParameter("OpenShiftGlobalVariables")
	return keys(append(preamble(word(o.stack), o.copyLowerCase(o.parameter("CloudDomain")), onOpenStack(nil)),
		entry{"networks", commented(aboutNetworks, list(networks...))},
		entry{"serviceNetwork", word(services.serviceNetwork)},
		entry{"serviceNetMap", commented("A service that is not listed is on ctlplane.", keys(services.entries...))},
		entry{"metadata", o.copyTexts(o.mapParameter("ServerMetadata"))},
		entry{"extraConfig", o.copyData(o.entries(o.mapParameter("ExtraConfig")))},
		entry{"defaults", keys(
			entry{"keyName", o.copyText(cmp.Or(o.parameter("KeyName"), assumed("default")))},
			entry{"sshUser", o.copyText(cmp.Or(o.parameter("node_admin_username"), assumed("heat-admin")))},
			entry{"networkConfig", networkConfig},
			entry{"upgradeInit", o.script("UpgradeInitCommand", "/bin/bash")},
			entry{"configCommand", o.script("ConfigCommand", "/bin/sh")},
		)},
		entry{"roles", commented("Each image needs cloud-init and systemd.", list(roles...))},
		entry{"hostnameMap", hostnames},
		entry{"inventory", keys(
			entry{"openshiftRelease", o.release(global.peek)},
			entry{"groupVars", keys(entry{"OSEv3", o.copyVariables(o.entries(global))})},
		)},
	)...)
}

// tripleOHints say what takes the place of a setting, by its key.
var tripleOHints = []struct {
	key  text.Pattern
	hint string
}{
	{text.NewPattern(`::Net::SoftwareConfig$|NetworkConfigTemplate$`), "write the role's networkConfig"},
	{text.NewPattern(`::\w*UserData$`), "name a cloud-config or a script in userData"},
	{text.NewPattern(`::PreNetworkConfig$`), "write the role's preNetwork"},
	{text.NewPattern(`::\w*ExtraConfig(Pre)?$`), "write the role's preConfig"},
	{text.NewPattern(`::NodeExtraConfigPost$`), "write the role's configCommand"},
	{text.NewPattern(`^SSL|^CAMap$|::NodeTLS`), "save it as a PEM file, and name that under tls"},
	{text.NewPattern(`^DnsServers$|^default_route_networks$|^mtu$|^BondInterface`), "it belongs in the role's networkConfig"},
	{text.NewPattern(`^network_config$`), "write the role's networkConfig"},
	{text.NewPattern(`^config_drive$`), "name a cloud-config in userData"},
	{text.NewPattern(`^ansible_playbooks$`), "write the role's preNetwork or preConfig, or run the playbook on muster's inventory"},
	{text.NewPattern(`^(name|profile|resource_class|capabilities|traits)$`), "pick machines by flavor and schedulerHints"},
	{text.NewPattern(`ControlPlaneSubnet$`), "ctlplane has one range in muster, and every role is on it"},
	{text.NewPattern(`^vip$|VirtualFixedIPs$|^ControlFixedIPs$|_virtual_ip$`), "muster makes no virtual IPs; keep their addresses out of the pools"},
	{text.NewPattern(`^\w+(Count|Flavor|HostnameFormat|IPs|SchedulerHints|RemovalPolicies|ExtraConfig)$|::Ports::`), "it is for no role or network of these files, or muster has no such setting"},
}

func tripleOReason(s *setting) string {
	if !strings.ContainsAny(s.Path, ".[") && !slices.Contains(sections, s.Key) {
		return "an environment has no such section; check its spelling and indentation"
	}
	if s.Null {
		return "it has no value; check for a missing space after a colon"
	}
	if strings.HasSuffix(s.Path, "].subnets."+s.Key) {
		return "no role is on this subnet"
	}
	for _, h := range tripleOHints {
		if h.key.MatchString(s.Key) {
			return h.hint
		}
	}
	return "muster has no such setting"
}
