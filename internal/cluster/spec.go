// Package cluster reads and checks muster's cluster file.
//
// The json tag of each field is its key in the file. A Spec from Load or Parse is valid and has every default filled in.
//
// A field's comment is its entry in the manual and the schema, so it is written for operators. A tag named oneof lists the
// values that an editor offers, and one named shorthand marks the field that plain text sets. Run "make docs" after changing any.
//
// The value of a key that takes free text is a secret: no plan, event, metric or page shows it. The tag public:"true" declares
// that it is none, and public:"host" that only a URL's scheme and host may be shown. A tag covers no key below its own. A key with
// the tag oneof is public, and so are numbers, switches, addresses, durations and a File's path. A file's contents never are.
package cluster

import (
	"net/netip"

	"github.com/muster/muster/internal/setting"
)

// APIVersion is the version of the file's format.
const APIVersion = "muster/v1"

// The ports that apply unless the file names others.
const (
	DefaultCoordinatorPort = 7847
	DefaultGossipPort      = 7846
	DefaultEndpointPort    = 49500
)

// Bundle is a cluster file with the contents of the files that it names.
type Bundle struct {
	Spec  Spec                    `json:"spec"`
	Files map[setting.File][]byte `json:"files,omitempty"`
	// Env has the values of the variables that secrets name.
	Env map[string][]byte `json:"env,omitempty"`
}

// Spec is a cluster file. Its defaults key has been merged into each role.
type Spec struct {
	// APIVersion is the version of the file's format.
	APIVersion string `json:"apiVersion" oneof:"muster/v1"`
	// Name starts each node's name. Up to 63 lower-case letters, digits and hyphens.
	Name string `json:"name" public:"true"`
	// Environment is a word such as dev, of up to 63 characters, for the servers' metadata. Default there: the domain.
	Environment string `json:"environment,omitempty" public:"true"`
	// Domain is the nodes' DNS domain: up to 150 characters, in lower case. Default: localdomain.
	Domain string `json:"domain,omitempty" public:"true"`
	// Coordinator says where nodes reach the daemon.
	Coordinator Coordinator `json:"coordinator,omitzero"`
	// Provider says what makes the nodes. Give exactly one of its keys.
	Provider Provider `json:"provider"`
	// Parallelism is how many changes are made in the cloud at once, from 1 to 256. Default: 16.
	Parallelism int `json:"parallelism,omitempty"`
	// Networks lists 1 to 16 networks. The first is the primary: it carries gossip and SSH, and every role is on it.
	Networks []Network `json:"networks"`
	// ServiceNetwork is the network that gives openshift_ip and its kin in the inventory. Default: the primary.
	ServiceNetwork string `json:"serviceNetwork,omitempty" public:"true"`
	// GossipPort is used among the nodes, for TCP and UDP. Default: 7846.
	GossipPort int `json:"gossipPort,omitempty"`
	// APIPort is the port of the masters' API. Default: 8443, or 6443 with a bootstrap role.
	APIPort int `json:"apiPort,omitempty"`
	// Endpoint is the server on the bootstrap node from which masters and workers fetch their Ignition configs.
	Endpoint Endpoint `json:"endpoint,omitzero"`
	// Metadata has keys and values for every server, each one line of at most 255 bytes.
	Metadata map[string]string `json:"metadata,omitempty"`
	// Roles lists 1 to 256 sets of like nodes, with at most 10,000 nodes in all.
	Roles []Role `json:"roles"`
	SharedAddresses
	// Secrets gives names to up to 256 values that stay out of this file. Templates, extraConfig and the inventory's variables
	// refer to one as `{{ secret "NAME" }}`.
	Secrets map[string]Secret `json:"secrets,omitempty"`
	// Outputs gives names to up to 256 texts that "muster output" prints.
	Outputs map[string]Output `json:"outputs,omitempty"`
	// HostnameMap replaces whole node names, as in `{demo-worker-0: big-one}`. At most 10,000 entries.
	HostnameMap map[string]string `json:"hostnameMap,omitempty" public:"true"`
	// ServiceNetMap gives a service, such as haproxy, its network. One that is left out is on the primary.
	ServiceNetMap map[string]string `json:"serviceNetMap,omitempty" public:"true"`
	// UserData are cloud-init parts for every server, in any form that cloud-init takes. Not with a role whose firstBoot is ignition.
	UserData []setting.File `json:"userData,omitempty"`
	// ExtraConfig is hieradata for every role.
	ExtraConfig map[string]setting.Data `json:"extraConfig,omitempty"`
	// Repair says what happens to a node that stays unreachable. By default, nothing does.
	Repair Repair `json:"repair,omitzero"`
	// Inventory has the cluster's settings for Ansible.
	Inventory Inventory `json:"inventory,omitzero"`
}

// Coordinator says where nodes reach the coordinator. Each address is host or host:port.
type Coordinator struct {
	// Address is host or host:port, as in 10.0.0.5 or `"[fd00::5]:7847"`. The port is 7847 unless given. The openstack provider needs it.
	// With docker and process, the default is the host's address on the primary network.
	Address string `json:"address,omitempty" public:"true"`
	// Standbys are the addresses of further coordinators, in the same form, at most 8. Nodes try each, and the daemon that leads
	// listens on the first that is its own.
	Standbys []string `json:"standbys,omitempty" public:"true"`
	// Listen is where the daemon binds, behind NAT or a tunnel. Default: the same as Address.
	Listen string `json:"listen,omitempty" public:"true"`
	// TokenLifetime is how long a new server has to enrol. Default: 24h.
	TokenLifetime setting.Duration `json:"tokenLifetime,omitempty"`
	// CertificateLifetime is how long the certificates of the nodes and the coordinator last. Each is renewed when a third is left.
	// Default: 2160h, which is 90 days.
	CertificateLifetime setting.Duration `json:"certificateLifetime,omitempty"`
}

// Provider has exactly one field set.
type Provider struct {
	// OpenStack makes each node a Nova server. It needs coordinator.address, and an image and a flavor for each role.
	OpenStack *OpenStack `json:"openstack,omitempty"`
	// Docker makes each node a container with systemd and cloud-init. It needs an image for each role.
	Docker *Docker `json:"docker,omitempty"`
	// Process makes each node a muster-agent process. It needs networks within 127.0.0.0/8, and has no keys: write `process: {}`.
	Process *Process `json:"process,omitempty"`
	// None makes nothing and needs no credentials, for a cluster of adopted servers alone. Every count is then 0.
	None *None `json:"none,omitempty"`
}

// Name returns the provider's key.
func (p Provider) Name() string {
	switch {
	case p.OpenStack != nil:
		return "openstack"
	case p.Docker != nil:
		return "docker"
	case p.None != nil:
		return "none"
	}
	return "process"
}

// Docker makes each node a container that boots systemd and cloud-init.
type Docker struct {
	// Egress lets nodes reach beyond the host. Without it the networks are internal.
	Egress bool `json:"egress,omitempty"`
	// Nested gives each node what a container runtime and a kubelet need, and 4 GB of memory. A change replaces the nodes.
	Nested bool `json:"nested,omitempty"`
	// Labels go on every container and network. Each key and value is one line of at most 255 bytes.
	Labels map[string]string `json:"labels,omitempty"`
	// IPv4Ranges gives an IPv6 network, by name, the IPv4 range that Docker wants beside it, and that muster does not use.
	// Without it, Docker chooses, and may take a range that another of the cluster's networks needs.
	IPv4Ranges map[string]netip.Prefix `json:"ipv4Ranges,omitempty"`
}

// Process makes each node a muster-agent process on loopback addresses.
type Process struct{}

// Network is one of the cluster's networks. No two overlap.
type Network struct {
	// Name becomes part of variable names, so it is up to 32 lower-case letters, digits and underscores. Two names must differ in more
	// than underscores, unless Label tells them apart. etcd, openshift, openshift_public and canonical are taken.
	Name string `json:"name" public:"true"`
	// CIDR is an IPv4 or IPv6 range, written with its first address. No two may overlap.
	CIDR netip.Prefix `json:"cidr"`
	NetworkCloud
	setting.Isolation
}

// Role is a set of like nodes.
type Role struct {
	// Name is also the role's Ansible group. Up to 63 letters, digits, hyphens and underscores, starting with a letter.
	Name string `json:"name" public:"true"`
	// Kind is the role's part in OpenShift. At most one role is bootstrap. Default: a plain server.
	Kind setting.Kind `json:"kind,omitempty" oneof:"bootstrap,master,worker"`
	// Count is how many nodes the role has. 0 removes them all.
	Count int `json:"count"`
	// SkipIndexes are passed over: a count of 3 that skips 1 gives 0, 2 and 3.
	SkipIndexes []int `json:"skipIndexes,omitempty"`
	// HostnameFormat names the nodes: `%stackname%` is the cluster's name, and `%index%` counts from 0. Default:
	// `%stackname%-<role>-%index%`.
	HostnameFormat string `json:"hostnameFormat,omitempty" public:"true"`
	// NodeGroup is openshift_node_group_name in the inventory. Default: node-config-compute for workers, and node-config-master for
	// masters.
	NodeGroup string `json:"nodeGroup,omitempty" public:"true"`
	// Networks names the role's networks. The primary is always added, so `[]` means the primary alone. Default: all.
	Networks []string `json:"networks,omitempty" public:"true"`
	// Image is what the nodes boot, and needs systemd and what firstBoot names. The openstack and docker providers need one. At most 255 bytes.
	Image string `json:"image,omitempty" public:"true"`
	// FirstBoot is the program in the image that reads user-data. CoreOS and Flatcar have ignition. Default: cloud-init.
	FirstBoot setting.FirstBoot `json:"firstBoot,omitempty" oneof:"cloud-init,ignition"`
	// Updates says who times the reboots that Zincati and Flatcar's update engine ask for. With coordinated, each takes its turn in a
	// rollout. With image, muster leaves the updater as the image has it. Default: coordinated if firstBoot is ignition, else image.
	Updates setting.Updates `json:"updates,omitempty" oneof:"coordinated,image"`
	// SSHUser is a login user to make, with sudo. At most 32 characters. Default: core if firstBoot is ignition, else none.
	SSHUser string `json:"sshUser,omitempty" public:"true"`
	// SSHKeys are the public keys of SSHUser: each the line in a .pub file, with no options before it. A change
	// reaches running nodes in a rollout, and a key that is taken out stops working.
	SSHKeys []string `json:"sshKeys,omitempty" public:"true"`
	// Metadata has keys and values for the role's servers, each one line of at most 255 bytes. They win over the cluster's.
	Metadata map[string]string `json:"metadata,omitempty"`
	// Containers are the names of the node container; the first that exists is reported. Default: none for a plain role, and
	// atomic-enterprise-node and origin-node for one with a kind, hostType or nodeGroup, in the group OSEv3, nodes or masters, or with a
	// service such as openshift_master.
	Containers []string `json:"containers,omitempty" public:"true"`
	// Ports are opened in the security groups and the node's firewall, as in `[80, 53/udp, {port: 5432, from: [web]}, {protocol: vrrp}]`.
	// Up to 100 entries may have from or protocol.
	Ports []Opening `json:"ports,omitempty"`
	// Ignition says where the role's config comes from. A master or worker with neither file nor url asks the bootstrap node.
	Ignition Ignition `json:"ignition,omitzero"`
	// Serve has, on the bootstrap role, the whole configs that its agent hands out.
	Serve Serve `json:"serve,omitzero"`
	// UserData are cloud-init parts that follow the cluster's.
	UserData []setting.File `json:"userData,omitempty"`
	// Inventory has the role's own groups and variables.
	Inventory Ansible `json:"inventory,omitzero"`
	// Rollout says how a change reaches the running nodes.
	Rollout Rollout `json:"rollout,omitzero"`
	// Hooks run in a node's turn, as when it is removed, replaced, resized, rebooted or stopped.
	Hooks Hooks `json:"hooks,omitzero"`
	// AgentFrom is where a new server gets the agent. With coordinator, the default, it downloads the RPM, deb or plain
	// binary that suits it, unless its image has that very agent. With repository, dnf, yum or apt installs the cluster's
	// version from the repositories that the image or userData sets up. With image, it runs whichever agent the image has.
	AgentFrom AgentSource `json:"agentFrom,omitempty" oneof:"coordinator,repository,image"`
	Workload
	Adoption
	RoleNames
	RoleCloud
	RoleAddresses
	setting.Prepare
	setting.Steps
}

// Ignition says where a role's config comes from, and how it is applied. At most one of File and URL is set.
type Ignition struct {
	// File is a config or a pointer config.
	File setting.File `json:"file,omitempty"`
	// URL is an http or https URL that the node fetches. Not with File.
	URL string `json:"url,omitempty" public:"host"`
	// CAFile has PEM certificates to trust for the URL.
	CAFile setting.File `json:"caFile,omitempty"`
	// InsecureSkipVerify trusts any certificate for the URL. Not with CAFile.
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`
	// Ignore names sections to pass over, which muster would otherwise refuse.
	Ignore []string `json:"ignore,omitempty" oneof:"disks,raid,luks,filesystems,kernelArguments"`
	// ExcludeUnits are written, but neither enabled nor started. Not with firstBoot: ignition.
	ExcludeUnits []string `json:"excludeUnits,omitempty" public:"true"`
	// Drift is what a node does when a file, link or unit of its config has been changed. A config from a server that is
	// not muster's is never checked. Default: report.
	Drift setting.Drift `json:"drift,omitempty" oneof:"report,restore,ignore"`
	// Timeout is how long a node waits for its config before it shows as failed. It keeps trying. Default: 10m.
	Timeout setting.Duration `json:"timeout,omitempty"`
}

// HasSource reports whether the role names a config of its own, by file or by URL.
func (i Ignition) HasSource() bool { return i.File != "" || i.URL != "" }

// AgentSource is where a new server gets its agent. The zero value means FromCoordinator.
type AgentSource string

// The sources of an agent.
const (
	FromCoordinator AgentSource = "coordinator"
	FromRepository  AgentSource = "repository"
	FromImage       AgentSource = "image"
)
