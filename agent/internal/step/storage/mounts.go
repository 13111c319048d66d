package storage

import (
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// wanted is a volume that the role mounts.
type wanted struct {
	setting.Storage
	name string
	// listed means that it is an entry of the key volumes, and not what the key storage mounts.
	listed bool
}

// wantedBy has each volume before those below it.
func wantedBy(a *wire.Assignment) (all []wanted) {
	for _, v := range a.Mounts() {
		all = append(all, wanted{v.Storage, v.Name, v.Storage.Path != a.Prepare.Storage.Path})
	}
	return all
}

func listedBy(a *wire.Assignment) []wanted {
	return slices.DeleteFunc(wantedBy(a), func(w wanted) bool { return !w.listed })
}

// key names one of the volume's keys in a message.
func (w wanted) key(name string) string {
	if w.listed {
		return "volumes." + w.name + "." + name
	}
	return "storage." + name
}

func (w wanted) unit() string { return unit.UnitNamePathEscape(w.Path) + ".mount" }

func within(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }
