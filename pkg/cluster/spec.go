// Package cluster reads and checks muster's cluster file.
//
// The json tag of each field is its key in the file. A Spec from Load or Parse is valid and has every default filled in.
package cluster

import (
	"errors"
	"net/netip"
	"strings"
	"time"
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
	Spec  Spec            `json:"spec"`
	Files map[File][]byte `json:"files,omitempty"`
}

// File is the path of another file, as written: absolute, or relative to the cluster file.
type File string

// Spec is a cluster file. Its defaults key has been merged into each role.
type Spec struct {
	APIVersion  string      `json:"apiVersion"`
	Name        string      `json:"name"`
	Environment string      `json:"environment,omitempty"`
	Domain      string      `json:"domain,omitempty"`
	Coordinator Coordinator `json:"coordinator,omitzero"`
	Provider    Provider    `json:"provider"`
	// Parallelism is how many changes are made in the cloud at once.
	Parallelism int `json:"parallelism,omitempty"`
	// Networks has the primary network first.
	Networks       []Network         `json:"networks"`
	ServiceNetwork string            `json:"serviceNetwork,omitempty"`
	GossipPort     int               `json:"gossipPort,omitempty"`
	APIPort        int               `json:"apiPort,omitempty"`
	Endpoint       Endpoint          `json:"endpoint,omitzero"`
	Metadata       map[string]string `json:"metadata,omitempty"`
	Roles          []Role            `json:"roles"`
	HostnameMap    map[string]string `json:"hostnameMap,omitempty"`
	// ServiceNetMap gives a service, such as haproxy, its network. One that is left out is on the primary.
	ServiceNetMap map[string]string `json:"serviceNetMap,omitempty"`
	// UserData are cloud-init parts for every server: each a cloud-config, a script or a multipart.
	UserData []File `json:"userData,omitempty"`
	// ExtraConfig is hieradata for every role.
	ExtraConfig map[string]Data `json:"extraConfig,omitempty"`
	// Repair says what happens to a node that stays unreachable. By default, nothing does.
	Repair Repair `json:"repair,omitzero"`
	// Inventory has the cluster's settings for Ansible.
	Inventory Inventory `json:"inventory,omitzero"`
}

// Coordinator says where nodes reach the coordinator. Each address is host or host:port.
type Coordinator struct {
	Address string `json:"address,omitempty"`
	// Listen is where the coordinator binds, when that is not Address (behind NAT or a tunnel).
	Listen string `json:"listen,omitempty"`
	// TokenLifetime is how long a new server has to enrol.
	TokenLifetime Duration `json:"tokenLifetime,omitempty"`
}

// Provider has exactly one field set.
type Provider struct {
	OpenStack *OpenStack `json:"openstack,omitempty"`
	Docker    *Docker    `json:"docker,omitempty"`
	Process   *Process   `json:"process,omitempty"`
}

// Name returns the provider's key.
func (p Provider) Name() string {
	switch {
	case p.OpenStack != nil:
		return "openstack"
	case p.Docker != nil:
		return "docker"
	}
	return "process"
}

// Docker makes each node a container that boots systemd and cloud-init.
type Docker struct {
	// Egress lets nodes reach beyond the host. Without it the networks are internal.
	Egress bool `json:"egress,omitempty"`
	// Labels go on every container and network.
	Labels map[string]string `json:"labels,omitempty"`
	// IPv4Ranges gives an IPv6 network, by name, the IPv4 range that Docker wants beside it, and that muster does not use.
	// Without it, Docker chooses, and may take a range that another of the cluster's networks needs.
	IPv4Ranges map[string]netip.Prefix `json:"ipv4Ranges,omitempty"`
}

// Process makes each node a muster-agent process on loopback addresses.
type Process struct{}

// Network is one of the cluster's networks. No two overlap.
type Network struct {
	Name string       `json:"name"`
	CIDR netip.Prefix `json:"cidr"`
	NetworkCloud
	Isolation
}

// Endpoint describes the config server on the bootstrap node.
type Endpoint struct {
	Port int `json:"port,omitempty"`
	// Path comes before the pool's name: "/config" gives /config/worker.
	Path string `json:"path,omitempty"`
	// CAFile and InsecureSkipVerify concern a server that is not muster's own.
	CAFile             File `json:"caFile,omitempty"`
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`
}

// Kind is a role's part in an OpenShift cluster. The zero value is a plain server.
type Kind string

// The kinds of role.
const (
	Bootstrap Kind = "bootstrap"
	Master    Kind = "master"
	Worker    Kind = "worker"
)

// Role is a set of like nodes.
type Role struct {
	Name  string `json:"name"`
	Kind  Kind   `json:"kind,omitempty"`
	Count int    `json:"count"`
	// SkipIndexes are passed over: a count of 3 that skips 1 gives 0, 2 and 3.
	SkipIndexes    []int  `json:"skipIndexes,omitempty"`
	HostnameFormat string `json:"hostnameFormat,omitempty"`
	NodeGroup      string `json:"nodeGroup,omitempty"`
	// Networks always includes the primary, and is in the cluster's order.
	Networks []string          `json:"networks,omitempty"`
	Image    string            `json:"image,omitempty"`
	SSHUser  string            `json:"sshUser,omitempty"`
	SSHKeys  []string          `json:"sshKeys,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Containers are the names of the node container; the first that exists is reported.
	Containers []string `json:"containers,omitempty"`
	// Ports are opened in the firewall and the security groups, besides those of the role's kind.
	Ports    []Port   `json:"ports,omitempty"`
	Ignition Ignition `json:"ignition,omitzero"`
	Serve    Serve    `json:"serve,omitzero"`
	// UserData are cloud-init parts that follow the cluster's.
	UserData []File `json:"userData,omitempty"`
	// Inventory has the role's own groups and variables.
	Inventory Ansible `json:"inventory,omitzero"`
	// Rollout says how a change reaches the running nodes.
	Rollout Rollout `json:"rollout,omitzero"`
	// Hooks run when a node is removed or replaced.
	Hooks Hooks `json:"hooks,omitzero"`
	RoleNames
	RoleCloud
	Prepare
	Steps
}

// Ignition says where a role's config comes from, and how it is applied. At most one of File and URL is set.
type Ignition struct {
	File File   `json:"file,omitempty"`
	URL  string `json:"url,omitempty"`
	// CAFile and InsecureSkipVerify concern URL.
	CAFile             File `json:"caFile,omitempty"`
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`
	// Ignore names sections that muster would otherwise refuse.
	Ignore []string `json:"ignore,omitempty"`
	// ExcludeUnits are written, but neither enabled nor started.
	ExcludeUnits []string `json:"excludeUnits,omitempty"`
	// Timeout is how long a node waits for its config before it shows as failed. It keeps trying.
	Timeout Duration `json:"timeout,omitempty"`
}

// Serve names the whole configs that a bootstrap node's agent hands out.
type Serve struct {
	Master File `json:"master,omitempty"`
	Worker File `json:"worker,omitempty"`
}

// Duration is written as "90s" or "10m".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) {
	return []byte(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(d).String())), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return errors.New("write a duration with its unit, as in 90s, 10m or 24h")
	}
	*d = Duration(parsed)
	return nil
}
