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
	// BehindAPI means that the role's nodes answer at the cluster's API address.
	BehindAPI bool
	// ServesConfigs means that other nodes fetch their Ignition configs from the role's nodes.
	ServesConfigs bool
	// FetchesConfig means that the role's nodes may fetch their config from such a node.
	FetchesConfig bool
}

// QuorumName tells one quorum from another, given the role's name. The roles behind the API share one, whose name is "".
func (t Traits) QuorumName(role string) string {
	if t.BehindAPI {
		return ""
	}
	return role
}

// Traits returns those of a role of this kind, which asks for a quorum or not.
func (k Kind) Traits(quorum bool) Traits {
	return Traits{
		Quorum:        k == Master || quorum,
		BehindAPI:     k == Master || k == Bootstrap,
		ServesConfigs: k == Bootstrap,
		FetchesConfig: k == Master || k == Worker,
	}
}
