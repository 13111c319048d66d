package wire

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// Volume is an entry of a role's volumes. Its size comes in the Directory, so that more room takes no rollout.
type Volume struct {
	Name    string          `json:"name"`
	Storage setting.Storage `json:"storage,omitzero"`
}

// CloudVolume is what the cloud has made for a Volume.
type CloudVolume struct {
	ID string `json:"id"`
	// Size is in GiB. It rises once the cloud has extended the volume.
	Size int `json:"size,omitempty"`
}

// CloudVolumes is by name. The first release stored and sent the data volume in fields of its own, and it still has those.
type CloudVolumes map[string]CloudVolume

// WithData returns the volumes together with the data volume, if there is one. The result must not be changed.
func (v CloudVolumes) WithData(id string, size int) CloudVolumes {
	if id == "" {
		return v
	}
	all := CloudVolumes{setting.DataVolume: {id, size}}
	maps.Copy(all, v)
	return all
}

// Sizes returns each volume's size by its name, or nil if there is none.
func (v CloudVolumes) Sizes() map[string]int {
	if len(v) == 0 {
		return nil
	}
	sizes := map[string]int{}
	for name, volume := range v {
		sizes[name] = volume.Size
	}
	return sizes
}

// AllVolumes returns each volume that the cloud holds for the node. A nil Directory has none.
func (d *Directory) AllVolumes() CloudVolumes {
	if d == nil {
		return nil
	}
	return d.Volumes.WithData(d.VolumeID, d.VolumeSize)
}

// Mounts returns the volumes that have a path, the one of the key storage among them. Each comes before those below it.
func (a *Assignment) Mounts() []Volume {
	all := append([]Volume{{setting.DataVolume, a.Prepare.Storage}}, a.Volumes...)
	all = slices.DeleteFunc(all, func(v Volume) bool { return v.Storage.Path == "" })
	slices.SortFunc(all, func(a, b Volume) int { return strings.Compare(a.Storage.Path, b.Storage.Path) })
	return all
}

// SizeOf returns a volume's size in the Directory that the steps refer to, or 0.
func (r Report) SizeOf(volume string) int {
	if volume == setting.DataVolume {
		return r.VolumeSize
	}
	return r.VolumeSizes[volume]
}
