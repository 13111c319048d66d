package openstack

import (
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
)

// MarkedServers implements provider.Census. A mark does not have the cluster's name, but openshift-ansible's metadata does.
// A file can replace those items, so a node's name with the items that this file would give it counts too.
func (s *survey) MarkedServers() []provider.MarkedServer {
	const nameItem = "env-host-type"
	wanted := map[string]string{}
	for _, node := range s.nodes {
		wanted[node.Name] = s.spec.ServerMetadata(node)[nameItem]
	}
	var marked []provider.MarkedServer
	for _, v := range s.servers.rows {
		clusterID, key := parseMark(v.Metadata[markItem])
		item := v.Metadata[nameItem]
		named := strings.HasPrefix(item, s.spec.Name+"-openshift-") || (item != "" && item == wanted[key.Name])
		going := v.TaskState == "deleting" || v.Status == serverSoftDeleted
		if key.Kind == plan.Server && named && !going {
			marked = append(marked, provider.MarkedServer{ClusterID: clusterID, Node: key.Name})
		}
	}
	return marked
}
