package cluster

// Steps holds a role's keys for what a TripleO role template does to a server.
type Steps struct {
	// PreNetwork runs before the network step.
	PreNetwork Hook `json:"preNetwork,omitzero"`
	// NetworkConfig gives the node's interfaces their addresses.
	NetworkConfig NetworkConfig `json:"networkConfig,omitzero"`
	// UpgradeInit runs once, and again whenever it changes.
	UpgradeInit Hook `json:"upgradeInit,omitzero"`
	// TLS has the certificates that the node gets.
	TLS TLS `json:"tls,omitzero"`
	// ExtraConfig is the role's hieradata, which wins over the cluster's.
	ExtraConfig map[string]Data `json:"extraConfig,omitempty"`
	// EnablePackageUpgrade sets tripleo::packages::enable_upgrade.
	EnablePackageUpgrade bool `json:"enablePackageUpgrade,omitempty"`
	// PreConfig runs after hieradata is written.
	PreConfig Hook `json:"preConfig,omitzero"`
	// ConfigCommand runs last, whenever the node's configuration changes.
	ConfigCommand Hook `json:"configCommand,omitzero"`
}

// Hook is a program that runs as root on a node. Plain text in the file sets Command.
type Hook struct {
	// Command is run by the shell.
	Command string `json:"command,omitempty"`
	// File is a script, in place of Command.
	File File `json:"file,omitempty"`
	// Timeout is how long it may run. Without it, the role's stepTimeout applies.
	Timeout Duration `json:"timeout,omitempty"`
}

func (h *Hook) setShorthand(text string) { h.Command = text }

// NetworkConfig is a script, or a file for the node's own os-net-config.
type NetworkConfig struct {
	Hook
	// OSNetConfig is os-net-config's file, in place of a script.
	OSNetConfig File `json:"osNetConfig,omitempty"`
	// OnUpdate runs the step again when it changes. Without it, the step runs once on each server.
	OnUpdate bool `json:"onUpdate,omitempty"`
}

// TLS names PEM files, so that no key is ever in the spec.
type TLS struct {
	// CertificateFile has the service's certificate, and then any intermediate ones.
	CertificateFile File `json:"certificateFile,omitempty"`
	// KeyFile has its private key.
	KeyFile File `json:"keyFile,omitempty"`
	// Path is where the node gets both, as one file.
	Path string `json:"path,omitempty"`
	// CAFiles are added to the node's trusted roots.
	CAFiles []File `json:"caFiles,omitempty"`
}
