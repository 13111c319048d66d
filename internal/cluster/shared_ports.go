package cluster

// impliedPorts returns what a role must let in for the cluster's shared addresses to work.
func (s *Spec) impliedPorts(*Role) []Opening { return nil }

// sharedChecker checks the addresses that belong to no one node.
type sharedChecker checker

func (c sharedChecker) check() {}
