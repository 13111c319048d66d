package cluster

import (
	"path"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// maxVolumes leaves room for a root disk, a config drive and ports among a virtual machine's 26 or so slots.
const maxVolumes = 16

var volumeWord = word{"a volume's name, which has up to 32 lower-case letters, digits and hyphens, and starts with a letter", "log",
	text.NewPattern(`^[a-z]([a-z0-9-]{0,30}[a-z0-9])?$`)}

// checkVolumes checks names and mounts under every provider, as those of storage are.
func (c prepareChecker) checkVolumes(role *Role, at string) {
	if count := len(role.AllVolumes()); count > maxVolumes {
		c.add(at, "a node would have %d volumes, and the limit is %d; remove some", count, maxVolumes)
		return
	}
	mounted := map[string]string{}
	if role.Storage.Path != "" {
		mounted[path.Clean(role.Storage.Path)] = "storage mounts its volume"
	}
	for i, v := range role.Volumes {
		item := itemPath(at, i)
		switch {
		case v.Name == "":
			c.add(item+".name", "is missing; name the volume, as in log")
		case role.VolumeIndex(v.Name) < i:
			c.add(item+".name", "another volume is named %s; give each its own name", quoted(v.Name))
		case v.Name == setting.DataVolume && (role.Volume.Size > 0 || role.Storage.Path != ""):
			c.add(item+".name", "the keys volume and storage describe the volume named data; choose another name, "+
				"or move their settings here and remove both, which keeps the data")
		default:
			c.checkWord(volumeWord, item+".name", v.Name)
		}
		if other := mounted[path.Clean(v.Path)]; other != "" {
			c.add(item+".path", "%s at %s too; give each volume its own path", other, quoted(path.Clean(v.Path)))
			continue
		}
		c.checkStorage(v.Storage(), item)
		if v.Path != "" {
			mounted[path.Clean(v.Path)] = "volume " + quoted(v.Name) + " is mounted"
		}
	}
}
