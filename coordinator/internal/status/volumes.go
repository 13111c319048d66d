package status

import (
	"fmt"
	"slices"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

// volumeWork says what a wanted node has yet to do about its volumes, although its summary may not show it.
func volumeWork(n *roster.Node) string {
	mounts, inCloud := n.Template.Shared().Mounts(), n.Server.AllVolumes()
	for _, v := range mounts {
		seen, size := n.Report.SizeOf(v.Name), inCloud[v.Name].Size
		if seen > 0 && seen < size {
			return fmt.Sprintf("has yet to grow its file system to %d GB, on volume %s", size, v.Name)
		}
	}
	for _, name := range n.Report.Mounted {
		if !slices.ContainsFunc(mounts, func(v wire.Volume) bool { return v.Name == name }) && !n.SettingsUnknown() {
			return "has yet to unmount volume " + name
		}
	}
	return ""
}

// UnitTrouble describes a failed unit, and names the volume if the unit is its mount.
func UnitTrouble(n *roster.Node, failed *wire.UnitReport) string {
	trouble := fmt.Sprintf("unit %s is %s", failed.Name, failed.State)
	if n.Template == nil {
		return trouble
	}
	for _, v := range n.Template.Shared().Mounts() {
		if unit.UnitNamePathEscape(v.Storage.Path)+".mount" == failed.Name {
			return fmt.Sprintf("volume %s is not mounted: %s", v.Name, trouble)
		}
	}
	return trouble
}
