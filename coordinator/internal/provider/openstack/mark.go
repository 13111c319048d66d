package openstack

import (
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
)

// markItem is the metadata item that holds the mark of a server or volume.
const markItem = "muster:mark"

// ownPrefix starts the metadata items and tags in which muster keeps what the cloud would not report back.
const ownPrefix = "muster:"

// marker writes and reads one cluster's marks: muster-v1_CLUSTER_KIND_NAME.
//
// A mark goes in the create call itself, so no kill can leave a resource without one: in the metadata, else the
// description, else the name. It uses only characters that a key pair's name may have.
// As it holds the kind, the name of a kind never changes.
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

// owns reports whether a mark is the cluster's.
func (m marker) owns(mark string) bool {
	_, ours := m.read(mark)
	return ours
}

func keyOf(kind string, parts ...string) plan.Key {
	return plan.Key{Kind: kind, Name: strings.Join(parts, "/")}
}
