package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/setting"
)

// fillDefaults changes nothing when it runs a second time.
func (s *Spec) fillDefaults() {
	s.Domain = cmp.Or(s.Domain, "localdomain")
	s.Parallelism = cmp.Or(s.Parallelism, 16)
	s.GossipPort = cmp.Or(s.GossipPort, DefaultGossipPort)
	s.Endpoint.Port = cmp.Or(s.Endpoint.Port, DefaultEndpointPort)
	s.Endpoint.Path = cmp.Or(s.Endpoint.Path, "/config")
	s.Coordinator.TokenLifetime = cmp.Or(s.Coordinator.TokenLifetime, setting.Duration(24*time.Hour))
	s.Coordinator.CertificateLifetime = cmp.Or(s.Coordinator.CertificateLifetime, setting.Duration(90*24*time.Hour))
	if s.BootstrapRole() != nil {
		s.APIPort = cmp.Or(s.APIPort, 6443)
	}
	s.APIPort = cmp.Or(s.APIPort, 8443)
	if len(s.Networks) > 0 {
		s.ServiceNetwork = cmp.Or(s.ServiceNetwork, s.ServiceNetMap[masterService], s.Primary().Name)
	}
	for i := range s.Roles {
		s.fillRoleDefaults(&s.Roles[i])
	}
}

func (s *Spec) fillRoleDefaults(role *Role) {
	switch role.Kind {
	case setting.Master:
		role.NodeGroup = cmp.Or(role.NodeGroup, "node-config-master")
	case setting.Worker:
		role.NodeGroup = cmp.Or(role.NodeGroup, "node-config-compute")
	}
	if len(role.Containers) == 0 && s.runsOpenShift(role) {
		role.Containers = []string{"atomic-enterprise-node", "origin-node"}
	}
	for i, key := range role.SSHKeys {
		role.SSHKeys[i] = strings.TrimSpace(key)
	}
	role.Ignition.Timeout = cmp.Or(role.Ignition.Timeout, setting.Duration(10*time.Minute))

	// A list with a wrong name stays as written, so that the mistake is reported at its own line.
	names := s.networkNames()
	if len(names) > maxNetworks || slices.ContainsFunc(role.Networks, func(name string) bool { return !slices.Contains(names, name) }) {
		return
	}
	if len(role.Networks) > 0 {
		names = slices.DeleteFunc(names, func(name string) bool { return name != s.Primary().Name && !slices.Contains(role.Networks, name) })
	}
	role.Networks = names
}

// runsOpenShift reports whether any key says that the role's nodes belong to OpenShift.
func (s *Spec) runsOpenShift(role *Role) bool {
	isOpenShifts := func(group string) bool {
		return group == "OSEv3" || group == "nodes" || group == "masters" || strings.HasPrefix(group, "openshift_")
	}
	return role.Kind != "" || role.HostType != "" || role.NodeGroup != "" ||
		slices.ContainsFunc(slices.Concat(s.Inventory.Groups, role.Inventory.Groups, role.Services), isOpenShifts)
}

func (s *Spec) networkNames() []string {
	var names []string
	for _, network := range s.Networks {
		names = append(names, network.Name)
	}
	return names
}

// defaultPrepare leaves the defaults that depend on an Ignition step to the agent: only its assignment tells.
func defaultPrepare(role *Role) {
	role.StepTimeout = cmp.Or(role.StepTimeout, setting.Duration(10*time.Minute))
	if role.Storage.Path != "" {
		role.Storage.Filesystem = cmp.Or(role.Storage.Filesystem, "xfs")
	}
	for i := range role.Repos {
		if repo := &role.Repos[i]; repo.Suite != "" && !strings.HasSuffix(repo.Suite, "/") && len(repo.Components) == 0 {
			repo.Components = []string{"main"}
		}
	}
}
