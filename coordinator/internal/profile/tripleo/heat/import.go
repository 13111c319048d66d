// Package heat imports TripleO's roles data, network data, bare metal files and Heat environments.
package heat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

type setting = importer.Setting

// overcloud is what a set of TripleO's files describes.
type overcloud struct {
	env *environment
	// documents are the files that were read.
	documents []*setting
	// These have the items of roles data, network data and bare metal files.
	roleData, netData, bareMetal []*setting
	roles                        []*role
	ctlplane                     *network
	networks                     []*network
}

// Import makes a cluster file of the files, which it tells apart by their content.
func Import(stack string, files []importer.File) (importer.Result, error) {
	env := &environment{Job: importer.NewJob(), stack: strings.ToLower(stack), strategies: map[string]string{}}
	o := &overcloud{env: env}
	if !stackName.MatchString(env.stack) {
		return importer.Result{}, fmt.Errorf("the stack's name, %q, starts each host name; use up to 63 letters, digits and inner hyphens", stack)
	}
	for _, f := range files {
		if document := env.Read(f); document != nil {
			o.add(document)
		}
	}
	if err := env.Err(); err != nil {
		return importer.Result{}, err
	} else if len(o.documents) == 0 {
		return importer.Result{}, env.NothingFound()
	}
	o.findRoles()
	o.findNetworks()
	if err := env.Err(); err != nil {
		return importer.Result{}, err
	}
	root := o.clusterFile()
	for _, s := range append(o.documents, env.defaults, env.parameters, env.registry) {
		skipRest(s)
	}
	return env.Finish(root, "TripleO's files")
}

var (
	stackName   = text.NewPattern(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	sections    = []string{"parameter_defaults", "parameters", "resource_registry", "parameter_merge_strategies", "encrypted_param_names", "event_sinks"}
	roleKeys    = []string{"CountDefault", "ServicesDefault", "HostnameFormatDefault", "RoleParametersDefault", "FlavorDefault", "ImageDefault", "networks", "tags"}
	networkKeys = []string{"name_lower", "vip", "vlan", "enabled", "ip_subnet", "ipv6_subnet", "allocation_pools", "gateway_ip", "subnets", "mtu"}
)

func (o *overcloud) add(document *setting) {
	itemsHave := func(keys []string) bool {
		return document.Kind == yaml.SequenceNode && slices.ContainsFunc(document.Children, func(item *setting) bool { return item.Has(keys...) })
	}
	switch isRoles, isNetworks := itemsHave(roleKeys), itemsHave(networkKeys); {
	case document.Has("heat_template_version"):
		document.Skip("the file is a Heat template; docs/moving-from-heat.md says what takes the place of each")
		return
	case document.Has(sections...):
		o.env.add(document)
	case itemsHave(bareMetalKeys):
		o.bareMetal = addNamed(o.bareMetal, document)
	case itemsHave([]string{"network"}):
		document.Skip("the file lists virtual IPs, and muster makes none; keep their addresses out of the pools")
	case isRoles && !isNetworks:
		o.roleData = addNamed(o.roleData, document)
	case isNetworks && !isRoles:
		o.netData = addNamed(o.netData, document)
	default:
		document.Fail("cannot tell what this file is; expected a list of roles (with ServicesDefault, CountDefault or networks), " +
			"a list of networks (with ip_subnet or name_lower), a bare metal file (with count or instances), " +
			"or an environment (with parameter_defaults or resource_registry)")
	}
	o.documents = append(o.documents, document)
}

// maxNamed bounds the work on a list of roles or networks. The cluster file's own limits are checked later.
const maxNamed = 256

// addNamed adds a file's roles or networks. Each takes the place of an earlier file's of the same name.
func addNamed(known []*setting, document *setting) []*setting {
	for _, item := range document.Items() {
		name := item.Map().Get("name").Take()
		i := slices.IndexFunc(known, func(s *setting) bool { return s.Get("name").Text == name })
		switch {
		case name == "" || name == cluster.Placeholder:
			item.Fail("this item has no name; give it one")
		case i >= 0 && slices.Contains(document.Children, known[i]):
			item.Fail("line %d has the same name; keep one of the two", known[i].Line)
		case i >= 0:
			known[i] = importer.Replace(known[i], item)
		case len(known) == maxNamed:
			item.Fail("this is past the limit of %d items; import fewer", maxNamed)
			return known
		default:
			known = append(known, item)
		}
	}
	return known
}

func (o *overcloud) clusterFile() *yaml.Node {
	hostnames := o.hostnameMap()
	o.findAddresses(hostnames)
	services := o.serviceNetMap()
	networks := []*yaml.Node{o.ctlplane.primaryKeys(o.addressesOn(o.ctlplane))}
	for _, n := range o.networks {
		networks = append(networks, n.keys(o.addressesOn(n)))
	}
	roles := importer.Each(o.roles, func(r *role) *yaml.Node { return r.keys(services, o.networkOr) })
	var networkConfig *yaml.Node
	aboutNetworks := "The first network is the undercloud's, and must exist."
	if slices.ContainsFunc(o.roles, func(r *role) bool { return len(r.networks) > 1 }) {
		aboutNetworks += "\nAs on bare metal, muster only reserves the addresses on an unattached network, and networkConfig sets them up." +
			"\nFor virtual servers with a port on each network, remove unattached and networkConfig."
		networkConfig = importer.Commented("NIC templates are Heat's. Write the os-net-config file that each stands for, and name it here or in its role.",
			importer.Keys("osNetConfig", importer.Placeholder("docs/customise-nodes.md has an example")))
	}
	global := o.env.mapParameter("OpenShiftGlobalVariables")
	return importer.ClusterFile(o.env.stack, o.env.parameter("CloudDomain").Rewrite(strings.ToLower), importer.OnOpenStack(nil),
		"networks", importer.Commented(aboutNetworks, networks),
		"serviceNetwork", services.serviceNetwork,
		"serviceNetMap", importer.Commented("A service that is not listed is on ctlplane.", importer.Keys(services.entries...)),
		"metadata", o.env.mapParameter("ServerMetadata").CopyTexts(),
		"extraConfig", importer.CopyData(o.env.mapParameter("ExtraConfig").Entries()),
		"defaults", importer.Keys(
			"keyName", cmp.Or(o.env.parameter("KeyName"), o.env.Assumed("default")),
			"sshUser", cmp.Or(o.env.parameter("node_admin_username"), o.env.Assumed("heat-admin")),
			"networkConfig", networkConfig,
			"upgradeInit", o.env.script("UpgradeInitCommand", "/bin/bash"),
			"configCommand", o.env.script("ConfigCommand", "/bin/sh"),
		),
		"roles", importer.Commented("Each image needs cloud-init and systemd.", roles),
		"hostnameMap", hostnames,
		"inventory", importer.Keys(
			"openshiftRelease", importer.Release(global.Peek),
			"groupVars", importer.Keys("OSEv3", importer.CopyVariables(global.Entries())),
		),
	)
}

// hints say what takes the place of a setting, by its key.
var hints = []struct {
	key  text.Pattern
	hint string
}{
	{text.NewPattern(`::Net::SoftwareConfig$|NetworkConfigTemplate$|^network_config$`), "write the role's networkConfig"},
	{text.NewPattern(`::\w*UserData$`), "name a cloud-config or a script in userData"},
	{text.NewPattern(`::PreNetworkConfig$`), "write the role's preNetwork"},
	{text.NewPattern(`::\w*ExtraConfig(Pre)?$`), "write the role's preConfig"},
	{text.NewPattern(`::NodeExtraConfigPost$`), "write the role's configCommand"},
	{text.NewPattern(`^SSL|^CAMap$|::NodeTLS`), "save it as a PEM file, and name that under tls"},
	{text.NewPattern(`^DnsServers$|^default_route_networks$|^mtu$|^BondInterface`), "it belongs in the role's networkConfig"},
	{text.NewPattern(`^config_drive$`), "name a cloud-config in userData"},
	{text.NewPattern(`^ansible_playbooks$`), "write the role's preNetwork or preConfig, or run the playbook on muster's inventory"},
	{text.NewPattern(`^(name|profile|resource_class|capabilities|traits)$`), "pick servers by flavor and schedulerHints"},
	{text.NewPattern(`ControlPlaneSubnet$`), "ctlplane has one range in muster, and every role is on it"},
	{text.NewPattern(`^vip$|VirtualFixedIPs$|^ControlFixedIPs$|_virtual_ip$`), "muster makes no virtual IPs; keep their addresses out of the pools"},
	{text.NewPattern(`^\w+(Count|Flavor|HostnameFormat|IPs|SchedulerHints|RemovalPolicies|ExtraConfig)$|::Ports::`), "it is for no role or network of these files, or muster has no such setting"},
}

// skipRest lists whatever has not been read in s.
func skipRest(s *setting) {
	switch {
	case s == nil || s.Done:
	case s.Opened:
		for _, child := range s.Children {
			skipRest(child)
		}
	default:
		s.Skip("%s", whySkipped(s))
	}
}

func whySkipped(s *setting) string {
	switch {
	case !strings.ContainsAny(s.Path, ".[") && !slices.Contains(sections, s.Key):
		return "an environment has no such section; check its spelling and indentation"
	case s.Null:
		return "it has no value; check for a missing space after a colon"
	case strings.HasSuffix(s.Path, "].subnets."+s.Key):
		return "no role is on this subnet"
	}
	for _, h := range hints {
		if h.key.MatchString(s.Key) {
			return h.hint
		}
	}
	return "muster has no such setting"
}
