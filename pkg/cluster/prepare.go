package cluster

import (
	"cmp"
	"strings"
	"time"
)

// Prepare holds a role's keys for the steps that ready a host for its Ignition config. docs/bring-up.md describes them.
type Prepare struct {
	// StepTimeout is the deadline of each step other than ignition.
	StepTimeout    Duration       `json:"stepTimeout,omitempty"`
	PackageManager PackageManager `json:"packageManager,omitzero"`
	Repos          []Repo         `json:"repos,omitempty"`
	// Packages are installed before storage is set up, and NodePackages after the runtime has started.
	Packages     []string `json:"packages,omitempty"`
	Storage      Storage  `json:"storage,omitzero"`
	Kernel       Kernel   `json:"kernel,omitzero"`
	Runtime      Runtime  `json:"runtime,omitzero"`
	NodePackages []string `json:"nodePackages,omitempty"`
	AWS          AWS      `json:"aws,omitzero"`
	// EtcdUser makes the system user etcd. Unset, it is on for a master that has an Ignition step.
	EtcdUser *bool    `json:"etcdUser,omitempty"`
	Firewall Firewall `json:"firewall,omitzero"`
}

// PackageManager says how packages are installed. Plain text in the file sets Name.
type PackageManager struct {
	// Name is dnf, yum or apt. Without it the node uses its own.
	Name string `json:"name,omitempty"`
	// Releasever is given to dnf and yum, in place of the version that they would detect.
	Releasever string `json:"releasever,omitempty"`
}

func (m *PackageManager) setShorthand(text string) { m.Name = text }

// Repo is a package repository.
type Repo struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// GPGKey signs the repository. Without it, a key that the image trusts must.
	GPGKey                 File `json:"gpgKey,omitempty"`
	InsecureSkipSignatures bool `json:"insecureSkipSignatures,omitempty"`
	// CAFile replaces the image's roots for an https URL.
	CAFile File `json:"caFile,omitempty"`
	// Suite and Components concern apt. With no suite, the repository is flat.
	Suite      string   `json:"suite,omitempty"`
	Components []string `json:"components,omitempty"`
}

// Storage mounts the node's volume. Plain text in the file sets Path, without which there is no storage step.
type Storage struct {
	Path string `json:"path,omitempty"`
	// Filesystem is xfs or ext4.
	Filesystem string `json:"filesystem,omitempty"`
	// Options are those of mount.
	Options []string `json:"options,omitempty"`
	// MountOver allows the mount to hide files that the image has at Path.
	MountOver bool `json:"mountOver,omitempty"`
	// QuickScan reads samples of the volume, not all of it, to decide that it is blank.
	QuickScan bool `json:"quickScan,omitempty"`
}

func (s *Storage) setShorthand(text string) { s.Path = text }

// Kernel holds kernel-wide settings. Unset, each of the four switches is on for a role with a kind and an Ignition step.
// One that is off leaves the machine's own setting alone.
type Kernel struct {
	DisableSwap           *bool `json:"disableSwap,omitempty"`
	IPForward             *bool `json:"ipForward,omitempty"`
	Overlay               *bool `json:"overlay,omitempty"`
	ContainerManageCgroup *bool `json:"containerManageCgroup,omitempty"`

	Modules         []string          `json:"modules,omitempty"`
	Sysctls         map[string]string `json:"sysctls,omitempty"`
	SELinuxBooleans map[string]bool   `json:"selinuxBooleans,omitempty"`
}

// The container runtimes.
const (
	RuntimeDocker = "docker"
	RuntimeCRIO   = "crio"
)

// Runtime is the container runtime. Plain text in the file sets Name, without which there is no runtime step.
type Runtime struct {
	Name string `json:"name,omitempty"`
	// Packages replace the distribution's usual one.
	Packages []string `json:"packages,omitempty"`
	// ConfigFile is Docker's daemon.json, or a drop-in for crio.conf.
	ConfigFile File `json:"configFile,omitempty"`
}

func (r *Runtime) setShorthand(text string) { r.Name = text }

// AWS is the access key that the kubelet gets. The secret is in a file, so that it is never in the spec.
type AWS struct {
	AccessKeyID         string `json:"accessKeyID,omitempty"`
	SecretAccessKeyFile File   `json:"secretAccessKeyFile,omitempty"`
}

// Firewall says what the node's own firewall does. The zero value only opens the role's ports.
type Firewall struct {
	// Block drops what comes to any other port.
	Block bool `json:"block,omitempty"`
	// TrustedInterfaces are exempt from Block, as a pod network's bridge must be.
	TrustedInterfaces []string `json:"trustedInterfaces,omitempty"`
	// Skip leaves the firewall alone.
	Skip bool `json:"skip,omitempty"`
}

// defaultPrepare leaves the defaults that depend on an Ignition step to the agent: only its assignment tells.
func defaultPrepare(role *Role) {
	role.StepTimeout = cmp.Or(role.StepTimeout, Duration(10*time.Minute))
	if role.Storage.Path != "" {
		role.Storage.Filesystem = cmp.Or(role.Storage.Filesystem, "xfs")
	}
	for i := range role.Repos {
		if repo := &role.Repos[i]; repo.Suite != "" && !strings.HasSuffix(repo.Suite, "/") && len(repo.Components) == 0 {
			repo.Components = []string{"main"}
		}
	}
}
