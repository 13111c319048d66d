package plan

import (
	"strings"

	"github.com/muster/muster/internal/setting"
)

// VolumeKey returns the key of one of a node's volumes. The data volume's has only the node's name, as the first release marked it.
func VolumeKey(node, name string) Key {
	if name == setting.DataVolume {
		return Key{Volume, node}
	}
	return Key{Volume, node + "/" + name}
}

// VolumeName undoes VolumeKey.
func VolumeName(key Key) string {
	if _, name, named := strings.Cut(key.Name, "/"); named {
		return name
	}
	return setting.DataVolume
}
