package step

// Unit is a systemd unit that the node's config names, links to or has a file for.
type Unit struct {
	Name string `json:"name"`
	// Enabled is nil when the config leaves the unit as it is.
	Enabled *bool `json:"enabled,omitempty"`
	Masked  bool  `json:"masked,omitempty"`
	// OnDemand marks an enabled unit that a boot would not start: a shutdown hook, or the service of a timer.
	OnDemand bool `json:"onDemand,omitempty"`
	// Once marks a unit of a config that is applied once. After its first activation it is only observed.
	Once bool `json:"once,omitempty"`
	// Digest changes when the unit's file or one of its drop-ins does and, in a held config, a file that it names.
	Digest string `json:"digest,omitempty"`
	// Dropped marks a unit that only an earlier config had. It is listed so that it restarts without what went.
	Dropped bool `json:"dropped,omitempty"`
	// Pulled marks a unit that a boot would start although the config does not enable it. Package units works it out.
	Pulled bool `json:"-"`
}
