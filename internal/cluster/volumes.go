package cluster

import (
	"slices"

	"github.com/muster/muster/internal/setting"
)

// NamedVolume is one of a node's volumes, and says where it is mounted.
type NamedVolume struct {
	// Name tells the volume from the node's others, so another name is another volume. The key volume gives the one named data.
	Name string `json:"name" public:"true"`
	// Size is in GB, up to 1024. It can rise, and never fall.
	Size int `json:"size"`
	// Type is Cinder's volume type, which cannot change. Default: Cinder's choice.
	Type string `json:"type,omitempty" public:"true"`
	// Zone has Cinder's availability zones, which the role's nodes take in turn by index. Default: the server's, where Cinder has it.
	Zone string `json:"zone,omitempty" public:"true" list:"comma"`
	// Path is where the volume is mounted. Without it, the volume is only attached.
	Path string `json:"path,omitempty" public:"true"`
	// Filesystem is what a blank volume gets. The image or the role's packages must bring its mkfs. Default: xfs.
	Filesystem string `json:"filesystem,omitempty" oneof:"xfs,ext4"`
	// Options are further mount options, such as prjquota.
	Options []string `json:"options,omitempty" public:"true"`
	// MountOver allows the mount to hide files that the image has at Path.
	MountOver bool `json:"mountOver,omitempty"`
	// QuickScan reads samples of the volume, not all of it, to decide that it is blank.
	QuickScan bool `json:"quickScan,omitempty"`
}

// Volume returns the keys that concern the cloud.
func (v NamedVolume) Volume() Volume { return Volume{Size: v.Size, Type: v.Type, Zone: v.Zone} }

// Storage returns the keys that concern the node.
func (v NamedVolume) Storage() setting.Storage {
	return setting.Storage{Path: v.Path, Filesystem: v.Filesystem, Options: v.Options, MountOver: v.MountOver, QuickScan: v.QuickScan}
}

// AllVolumes is Volumes, after the one that the keys volume and storage describe. The result must not be changed.
func (r *Role) AllVolumes() []NamedVolume {
	v, s := r.Volume, r.Storage
	if v.Size == 0 {
		return r.Volumes
	}
	data := NamedVolume{Name: setting.DataVolume, Size: v.Size, Type: v.Type, Zone: v.Zone,
		Path: s.Path, Filesystem: s.Filesystem, Options: s.Options, MountOver: s.MountOver, QuickScan: s.QuickScan}
	return append([]NamedVolume{data}, r.Volumes...)
}

// VolumeIndex returns a volume's place in Volumes, or -1.
func (r *Role) VolumeIndex(name string) int {
	return slices.IndexFunc(r.Volumes, func(v NamedVolume) bool { return v.Name == name })
}

// HasVolume reports whether either key gives the role a volume of that name.
func (r *Role) HasVolume(name string) bool {
	return r.VolumeIndex(name) >= 0 || (name == setting.DataVolume && r.Volume.Size > 0)
}

// MountPath returns where a volume is mounted, or "".
func (r *Role) MountPath(name string) string {
	if at := r.VolumeIndex(name); at >= 0 {
		return r.Volumes[at].Path
	}
	if name == setting.DataVolume {
		return r.Storage.Path
	}
	return ""
}
