package process

import "github.com/muster/muster/coordinator/internal/provider"

// MarkedServers returns every node in a state directory. One directory holds one cluster, so each counts whatever its name.
func MarkedServers(stateDir string) ([]provider.MarkedServer, error) {
	_, servers, err := (&processes{stateDir: stateDir}).list()
	return marksOf(servers), err
}

func marksOf(servers map[string]server) (marked []provider.MarkedServer) {
	for node, found := range servers {
		marked = append(marked, provider.MarkedServer{ClusterID: found.ClusterID, Node: node})
	}
	return marked
}

// MarkedServers implements provider.Census.
func (s *survey) MarkedServers() []provider.MarkedServer { return s.marked }
