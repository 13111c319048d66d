package openstack

import (
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
)

// The kinds of resource, besides plan.Server. They are part of each mark, so they never change.
const (
	kindNetwork     = "network"
	kindSubnet      = "subnet"
	kindRouter      = "router"
	kindInterface   = "router-interface"
	kindGroup       = "security-group"
	kindKeyPair     = "key-pair"
	kindServerGroup = "server-group"
	kindBalancer    = "load-balancer"
	kindBalancerIP  = "load-balancer-ip"
	kindListener    = "listener"
	kindPool        = "pool"
	kindMonitor     = "monitor"
	kindPort        = "port"
	kindSubport     = "subport"
	kindTrunk       = "trunk"
	kindFloatingIP  = "floating-ip"
	kindVolume      = plan.Volume
	kindMember      = "member"
	kindAttachment  = "attachment"
	kindKeptAddress = "load-balancer-address"
)

// nodeKinds have names of the form NODE or NODE/PART.
var nodeKinds = []string{plan.Server, kindPort, kindSubport, kindTrunk, kindFloatingIP, kindVolume, kindMember, kindAttachment}

// markItem is the metadata item that holds the mark of a server or volume.
const markItem = "muster:mark"

// marker writes and reads one cluster's marks: muster-v1_CLUSTER_KIND_NAME.
//
// A mark goes in the create call itself, so no kill can leave a resource without one: in the metadata, else the
// description, else the name. It uses only characters that a key pair's name may have.
type marker string

const markPrefix = "muster-v1_"

func newMarker(clusterID string) marker { return marker(markPrefix + clusterID + "_") }

// parseMark reads any cluster's mark. It returns zero values for what is none.
func parseMark(mark string) (clusterID string, key plan.Key) {
	clusterID, _, _ = strings.Cut(strings.TrimPrefix(mark, markPrefix), "_")
	key, whole := newMarker(clusterID).read(mark)
	if !whole {
		return "", plan.Key{}
	}
	return clusterID, key
}

func (m marker) of(key plan.Key) string { return string(m) + key.Kind + "_" + key.Name }

func (m marker) read(mark string) (plan.Key, bool) {
	rest, ours := strings.CutPrefix(mark, string(m))
	kind, name, whole := strings.Cut(rest, "_")
	return plan.Key{Kind: kind, Name: name}, ours && whole
}

func keyOf(kind string, parts ...string) plan.Key {
	return plan.Key{Kind: kind, Name: strings.Join(parts, "/")}
}

func nodeOf(key plan.Key) string {
	if !slices.Contains(nodeKinds, key.Kind) {
		return ""
	}
	node, _, _ := strings.Cut(key.Name, "/")
	return node
}
