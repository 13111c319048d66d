package provider

// Scope narrows a survey, so that a batch of a rollout costs the same in a fleet of any size. The zero value is the whole cluster.
type Scope struct {
	// Only, if set, has the nodes to look at. A provider may leave out the resources of other nodes, and any that are not recorded.
	// What the nodes share is always there.
	Only map[string]bool
}

// Narrowed returns the scope of some nodes of a fleet. Where they are a large part of it, a few lists are cheaper than a look at each.
func Narrowed(nodes []string, fleet int) Scope {
	const largestShare = 4
	if len(nodes) == 0 || len(nodes)*largestShare > fleet {
		return Scope{}
	}
	only := map[string]bool{}
	for _, name := range nodes {
		only[name] = true
	}
	return Scope{only}
}

// Covers reports whether a survey speaks for a node's resources or, with no name, for those that the nodes share.
func (s Scope) Covers(node string) bool { return s.Only == nil || node == "" || s.Only[node] }
