package cluster

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// Nova's limits on metadata. Of its 128 items, muster keeps some for its marks.
const (
	maxMetadataLength = 255
	maxMetadataItems  = 120
)

var metadataKey = text.NewPattern(`^[a-zA-Z0-9_:. -]{1,255}$`)

// HostTypes returns a role's host-type and sub-host-type, as openshift-ansible has them.
func (r *Role) HostTypes() (hostType, subType string) {
	hostType = cmp.Or(r.HostType, string(r.Kind), strings.ToLower(r.Name))
	switch {
	case hostType != string(setting.Worker) && hostType != "node":
		return hostType, "default"
	case r.NodeGroup == "node-config-infra":
		return "node", "infra"
	}
	return "node", "app"
}

// ServerMetadata returns a node's Nova metadata: what openshift-ansible's tools read, then the cluster's,
// the role's and the service's, each winning over those before it.
func (s *Spec) ServerMetadata(node Node) map[string]string {
	metadata := s.upstreamMetadata(node)
	maps.Copy(metadata, s.Metadata)
	maps.Copy(metadata, node.Role.Metadata)
	maps.Copy(metadata, node.Role.ServiceMetadata)
	return metadata
}

// Labels returns the role's nodeLabels or, without any, the region that openshift-ansible gives its type.
func (r *Role) Labels() map[string]string {
	if len(r.NodeLabels) > 0 {
		return r.NodeLabels
	}
	return map[string]string{"region": cmp.Or(map[string]string{"infra_hosts": "infra", "app": "primary"}[r.TypeGroup()], "default")}
}

func (s *Spec) clusterID() string { return strings.TrimSuffix(s.Name+"."+s.Domain, ".") }

// MetadataGroup returns the group that openshift-ansible names in a server's metadata, such as masters.demo.example.com.
func (r *Role) MetadataGroup(s *Spec) string {
	group, subType := r.HostTypes()
	switch {
	case subType == "infra":
		group = "infra"
	case subType == "app":
		group = "nodes"
	case group == "master", group == "etcd":
		group += "s"
	}
	return group + "." + s.clusterID()
}

func (s *Spec) upstreamMetadata(node Node) map[string]string {
	hostType, subType := node.Role.HostTypes()
	labelText, _ := json.Marshal(node.Role.Labels()) // a map of strings always encodes
	return map[string]string{
		"group":              node.Role.MetadataGroup(s),
		"environment":        cmp.Or(s.Environment, s.Domain, s.Name),
		"clusterid":          s.clusterID(),
		"host-type":          hostType,
		"sub-host-type":      subType,
		"node_labels":        string(labelText),
		"openshift_hostname": node.Name,
		"env":                s.Name,
		"env-host-type":      s.Name + "-openshift-" + hostType,
	}
}

func validateMetadata(metadata map[string]string, path string, p *problems) {
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		switch length := utf8.RuneCountInString(metadata[key]); {
		case !metadataKey.MatchString(key):
			p.add(path+"."+key, "Nova takes keys of 1 to 255 letters, digits, spaces and _:.- only: rename it")
		case strings.HasPrefix(key, "muster:"):
			p.add(path+"."+key, "keys that start with muster: are muster's own marks: rename it")
		case length > maxMetadataLength:
			p.add(path+"."+key, "has %d characters, and Nova takes %d: shorten it", length, maxMetadataLength)
		}
	}
}

func validateRoleMetadata(s *Spec, role *Role, path string, p *problems) {
	validateMetadata(role.Metadata, path+".metadata", p)
	validateMetadata(role.ServiceMetadata, path+".serviceMetadata", p)
	if items := len(s.ServerMetadata(Node{Role: role})); items > maxMetadataItems {
		p.add(path+".metadata", "comes to %d items with the cluster's and muster's, and %d fit on a server: remove some", items, maxMetadataItems)
	}
	derived := s.upstreamMetadata(Node{Role: role})
	for _, key := range slices.Sorted(maps.Keys(derived)) {
		if length := utf8.RuneCountInString(derived[key]); length > maxMetadataLength {
			at := path
			if key == "node_labels" {
				at += ".nodeLabels"
			}
			p.add(at, "the metadata item %s would have %d characters, and Nova takes %d: shorten what it is made from", key, length, maxMetadataLength)
		}
	}
}
