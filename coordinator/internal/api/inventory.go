package api

import "github.com/muster/muster/internal/wire"

// InventoryQuery picks one form of the inventory.
type InventoryQuery struct {
	// Format is list, json, yaml, ini, files, known-hosts or ssh-config. With Host, it is ignored.
	Format       string `json:"format"`
	Host         string `json:"host,omitempty"`
	AllowPartial bool   `json:"allowPartial,omitempty"`
	InventoryOptions
}

// InventoryOptions apply to every inventory.
type InventoryOptions struct {
	Style string `json:"style,omitempty"`
	// KnownHosts is where the caller keeps the format known-hosts. The daemon does not open it.
	KnownHosts string `json:"knownHosts,omitempty"`
}

// PlaybookQuery asks which playbooks to run. With Begin, their hosts become pending.
type PlaybookQuery struct {
	Begin bool `json:"begin"`
	// SSHArguments are further options for ssh. They follow muster's in ansible_ssh_common_args.
	SSHArguments string `json:"sshArguments,omitempty"`
	InventoryOptions
}

// Runs are what "muster playbook" has to do.
type Runs struct {
	Runs       []Run  `json:"runs"`
	KnownHosts []byte `json:"knownHosts"`
}

// Run is one playbook to run.
type Run struct {
	Playbook string `json:"playbook"`
	// Installs are the hosts that it installs, each in its present generation.
	Installs []Install `json:"installs"`
	// Inventory is a YAML file.
	Inventory []byte `json:"inventory"`
}

// Install is a host that a playbook installs.
type Install struct {
	wire.Identity
	// EtcdFollows says that the host stays new to etcd, until a later playbook has succeeded too.
	EtcdFollows bool `json:"etcdFollows,omitempty"`
}
