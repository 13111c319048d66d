package setting

// Kind is a role's part in an OpenShift cluster. The zero value is a plain server.
type Kind string

// The kinds of role.
const (
	Bootstrap Kind = "bootstrap"
	Master    Kind = "master"
	Worker    Kind = "worker"
)

// Traits are all that the coordinator's core knows of a role's purpose. Only package cluster and the profiles read a role's kind.
type Traits struct {
	// Quorum means that the role's nodes hold a quorum: they change one at a time, never fall below a majority, and have the hooks
	// leave and join.
	Quorum bool
	// ServesConfigs means that other nodes fetch their Ignition configs from the role's nodes.
	ServesConfigs bool
	// FetchesConfig means that the role's nodes may fetch their config from such a node.
	FetchesConfig bool
}

// BehindAPI reports whether the role's nodes answer at the cluster's API address.
func (t Traits) BehindAPI() bool { return t.Quorum || t.ServesConfigs }

// Traits returns those that the kind gives a role.
func (k Kind) Traits() Traits {
	return Traits{
		Quorum:        k == Master,
		ServesConfigs: k == Bootstrap,
		FetchesConfig: k == Master || k == Worker,
	}
}
