package setting

// Steps holds a role's keys for what a TripleO role template does to a server. docs/customise-nodes.md describes them.
type Steps struct {
	// PreNetwork runs before the network step: once, and again whenever its text changes.
	PreNetwork Hook `json:"preNetwork,omitzero" adoptable:"pre-network"`
	// NetworkConfig gives the node's interfaces their addresses. It is undone if it fails or cuts the primary network.
	NetworkConfig NetworkConfig `json:"networkConfig,omitzero"`
	// UpgradeInit runs before any package is installed: once, and again whenever its text changes.
	UpgradeInit Hook `json:"upgradeInit,omitzero" adoptable:"upgrade-init"`
	// TLS has the certificates that the node gets.
	TLS TLS `json:"tls,omitzero" adoptable:"tls"`
	// Hiera writes hieradata for a role that has no other key that does: extraConfig (its own or the cluster's), services,
	// enablePackageUpgrade, tls.certificateFile, preConfig or configCommand.
	Hiera bool `json:"hiera,omitempty"`
	// ExtraConfig is the role's hieradata, which wins over the cluster's. A plan never shows its values.
	ExtraConfig map[string]Data `json:"extraConfig,omitempty" adoptable:"hiera"`
	// EnablePackageUpgrade sets tripleo::packages::enable_upgrade in hieradata. Default: false.
	EnablePackageUpgrade bool `json:"enablePackageUpgrade,omitempty"`
	// PreConfig runs after hieradata is written: once, and again whenever its text changes.
	PreConfig Hook `json:"preConfig,omitzero" adoptable:"pre-config"`
	// ConfigCommand runs last, whenever the node's configuration changes.
	ConfigCommand Hook `json:"configCommand,omitzero" adoptable:"config-command"`
}

// Hook is a program that runs as root on a node. Plain text in the file sets Command.
type Hook struct {
	// Command is run by bash, or by sh where there is none, and fails at its first command that fails. One that starts
	// with a "#!" line is run by that interpreter, under its own rules.
	Command string `json:"command,omitempty" shorthand:"true"`
	// File is a script of up to 1 MiB, in place of Command.
	File File `json:"file,omitempty"`
	// Timeout is how long it may run before it is killed. Without it, the role's stepTimeout applies.
	Timeout Duration `json:"timeout,omitempty"`
}

// IsSet reports whether there is something to run.
func (h Hook) IsSet() bool { return h.Command != "" || h.File != "" }

// NetworkConfig is a script, or a file for the node's own os-net-config.
type NetworkConfig struct {
	Hook
	// OSNetConfig is os-net-config's file, in place of a script. Each ${MUSTER_...} in it gets the value that a hook would.
	OSNetConfig File `json:"osNetConfig,omitempty"`
	// OnUpdate runs the step again when it, or one of the node's networks, changes. Without it, the step runs once on each server.
	OnUpdate bool `json:"onUpdate,omitempty"`
	// Settle is how long the primary network may take to come back before the step is undone. Default: 1m.
	Settle Duration `json:"settle,omitempty"`
}

// DefaultTLSPath is where TripleO keeps the service's certificate and key.
const DefaultTLSPath = "/etc/pki/tls/private/overcloud_endpoint.pem"

// TLS names PEM files, so that no key is ever in the spec.
type TLS struct {
	// CertificateFile has the service's certificate, and then any intermediate ones.
	CertificateFile File `json:"certificateFile,omitempty"`
	// KeyFile has its private key, with no passphrase.
	KeyFile File `json:"keyFile,omitempty"`
	// Path is where the node gets both, as one file. Default: /etc/pki/tls/private/overcloud_endpoint.pem.
	Path string `json:"path,omitempty" public:"true"`
	// CAFiles are added to the node's trusted roots.
	CAFiles []File `json:"caFiles,omitempty"`
}
