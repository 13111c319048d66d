package provider

// Census is a Survey that can tell which servers muster has made under the cluster's name, from whichever state directory.
type Census interface {
	// MarkedServers returns them all, the cluster's own too.
	MarkedServers() []MarkedServer
}

// MarkedServer is a server with a mark.
type MarkedServer struct {
	// ClusterID is that of the state directory which made it.
	ClusterID string
	Node      string
}
