package docker

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/client"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/ipam"
	"github.com/muster/muster/internal/cluster"
)

type survey struct {
	api     *client.Client
	fence   provider.Fence
	cluster provider.Cluster
	// allNetworks and strangers are Docker's as surveyed, whoever made them. strangers has other containers' names.
	allNetworks []network.Summary
	strangers   map[string]bool
	// keys has the cluster's name for each Docker network that is, or is to be, the cluster's.
	keys             map[string]string
	nodes            map[string]cluster.Node
	addresses        ipam.Table
	shortage         error // says why addresses is not whole
	wanted, existing []plan.Resource
	// namesakes are the containers of every cluster with this name.
	namesakes []provider.MarkedServer

	mu       sync.Mutex                 // guards the rest
	networks map[string]network.Summary // by the cluster's name for them
	servers  map[string]provider.Server // by node
}

// newSurvey works out what is wanted and what exists from Docker's two lists.
func newSurvey(c provider.Cluster, networks []network.Summary, containers []container.Summary) *survey {
	s := &survey{
		cluster: c, allNetworks: networks, strangers: map[string]bool{}, keys: map[string]string{}, nodes: map[string]cluster.Node{},
		networks: map[string]network.Summary{}, servers: map[string]provider.Server{},
	}
	for _, n := range c.Spec.Networks {
		s.keys[s.dockerName(n.Name)] = n.Name
	}
	slices.SortFunc(networks, func(a, b network.Summary) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	for _, n := range networks {
		if n.Labels[labelClusterID] == c.ID {
			s.foundNetwork(n)
		}
	}

	held := ipam.Table{}
	var reserved []netip.Addr
	slices.SortFunc(containers, func(a, b container.Summary) int { return slices.Compare(a.Names, b.Names) })
	for _, found := range containers {
		var links []link
		if found.NetworkSettings != nil {
			links = s.links(found.NetworkSettings.Networks)
		}
		var addresses []netip.Addr
		for _, l := range links {
			addresses = append(addresses, l.address)
		}
		if node := found.Labels[labelNode]; found.Labels[labelCluster] == c.Spec.Name && slices.Contains(found.Names, "/"+node) {
			s.namesakes = append(s.namesakes, provider.MarkedServer{ClusterID: found.Labels[labelClusterID], Node: node})
		}
		if node := s.owner(found); node != "" {
			// A node keeps its primary address even while someone has it disconnected.
			primary, _ := netip.ParseAddr(found.Labels[labelAddress])
			held[node] = append([]netip.Addr{primary}, addresses...)
			s.foundContainer(node, found, links)
			continue
		}
		reserved = append(reserved, addresses...)
		for _, name := range found.Names {
			s.strangers[strings.TrimPrefix(name, "/")] = true
		}
	}
	if !c.Destroy {
		s.addresses, s.shortage = ipam.Assign(c, held, reserved)
		s.want()
	}
	return s
}

// owner returns the node whose container this is, or "". Marks are not enough: an image committed from a node passes them on.
func (s *survey) owner(c container.Summary) string {
	node := c.Labels[labelNode]
	if c.Labels[labelClusterID] == s.cluster.ID && (slices.Contains(c.Names, "/"+node) || s.cluster.Known[serverKey(node)] == c.ID) {
		return node
	}
	return ""
}

func serverKey(node string) plan.Key { return plan.Key{Kind: plan.Server, Name: node} }

func networkKey(name string) plan.Key { return plan.Key{Kind: networkKind, Name: name} }

func networkFields(cidr netip.Prefix, gateway string, egress bool) []plan.Field {
	return []plan.Field{
		{Name: "cidr", Value: cidr.String(), Fixed: true},
		{Name: "gateway", Value: gateway, Fixed: true},
		{Name: "egress", Value: strconv.FormatBool(egress), Fixed: true},
	}
}

// serverFields fixes the primary network's gateway, because that is where the node's config says the coordinator is.
// It fixes the primary address, because gossip refuses a known member at a new one.
func serverFields(image string, nested bool, gateway, primary string, addresses []netip.Addr) []plan.Field {
	return []plan.Field{
		{Name: "image", Value: image, Fixed: true},
		{Name: "nested", Value: strconv.FormatBool(nested), Fixed: true},
		{Name: "gateway", Value: gateway, Fixed: true},
		{Name: "primaryAddress", Value: primary, Fixed: true},
		{Name: "addresses", Value: ipam.Join(slices.SortedFunc(slices.Values(addresses), netip.Addr.Compare))},
	}
}

func (s *survey) foundNetwork(n network.Summary) {
	name := n.Labels[labelNetwork]
	s.keys[n.Name] = name
	if _, duplicate := s.networks[name]; !duplicate {
		s.networks[name] = n
	}
	s.existing = append(s.existing, plan.Resource{Key: networkKey(name), ID: n.ID, Fields: networkFields(cidrOf(n), gatewayOf(n), !n.Internal)})
}

func (s *survey) foundContainer(node string, c container.Summary, links []link) {
	r := plan.Resource{Key: serverKey(node), Node: node, ID: c.ID, Precious: true}
	r.Generation, _ = strconv.ParseUint(c.Labels[labelGeneration], 10, 64) // 0 without the label
	var lasting []netip.Addr
	for _, l := range links {
		r.Needs = append(r.Needs, networkKey(l.network))
		if l.live && !s.outdated(l.network) {
			lasting = append(lasting, l.address)
		}
	}
	r.Fields = serverFields(c.Labels[labelImage], c.Labels[labelNested] != "", c.Labels[labelGateway], c.Labels[labelAddress], lasting)
	switch c.State {
	case container.StateCreated:
		// It may lack its user-data, and holds nothing yet.
		r.Broken, r.Precious = "it was made but never started", false
	case container.StateRemoving:
		r.Broken, r.Precious = "Docker is removing it", false
	case container.StateDead:
		r.Broken = deadFault
	}
	s.existing = append(s.existing, r)
	s.servers[node] = s.serverOf(c.ID, c.State, links)
}

const deadFault = "Docker calls it dead"

func (s *survey) serverOf(id string, state container.ContainerState, links []link) provider.Server {
	server := provider.Server{ServerID: id, State: provider.Stopped, Addresses: map[string]netip.Addr{}}
	switch state {
	case container.StateRunning:
		server.State = provider.Active
	case container.StateCreated, container.StateRestarting:
		server.State = provider.Building
	case container.StateDead:
		server.State, server.Fault = provider.Faulty, deadFault
	}
	for _, l := range links {
		if l.address.IsValid() {
			server.Addresses[l.network] = l.address
		}
	}
	return server
}

func (s *survey) gateway() string { return s.cluster.Spec.Primary().Gateway().String() }

func (s *survey) want() {
	spec := s.cluster.Spec
	for _, n := range spec.Networks {
		if !n.Unattached {
			s.wanted = append(s.wanted, plan.Resource{Key: networkKey(n.Name), Fields: networkFields(n.CIDR, n.Gateway().String(), spec.Provider.Docker.Egress)})
		}
	}
	for _, node := range spec.Nodes() {
		s.nodes[node.Name] = node
		attached := s.addresses.Attached(spec, node.Name)
		primary := ipam.ByNetwork(spec, attached)[spec.Primary().Name]
		fields := serverFields(node.Role.Image, spec.Provider.Docker.Nested, s.gateway(), primary.String(), attached)
		r := plan.Resource{Key: serverKey(node.Name), Node: node.Name, Fields: fields}
		for _, n := range spec.NetworksOf(node.Role) {
			if !n.Unattached {
				r.Needs = append(r.Needs, networkKey(n.Name))
			}
		}
		s.wanted = append(s.wanted, r)
	}
}

func (s *survey) Resources() (wanted, existing []plan.Resource) { return s.wanted, s.existing }

// MarkedServers implements provider.Census.
func (s *survey) MarkedServers() []provider.MarkedServer { return s.namesakes }

func (s *survey) Shared() cluster.SharedIPs { return nil }

// Server adds to what a container holds the addresses that are kept for its node.
func (s *survey) Server(node string) provider.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	server := s.servers[node]
	server.Addresses = ipam.ByNetwork(s.cluster.Spec, slices.Concat(slices.Collect(maps.Values(server.Addresses)), s.addresses[node]))
	return server
}

func (s *survey) Place() string { return "Docker at " + s.api.DaemonHost() }
