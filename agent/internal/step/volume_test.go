package step_test

import (
	"testing"

	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step/storage"
)

func TestVolumePath(t *testing.T) {
	const root = "/dev/disk/by-id/virtio-root"
	for name, c := range map[string]struct {
		id    string
		links map[string]string
		want  string
	}{
		"virtio":           {volumeID, map[string]string{root: "vda", virtio: "vdb", virtio + "-part1": "vdb1"}, virtio},
		"SCSI":             {volumeID, map[string]string{root: "vda", scsi: "sda"}, scsi},
		"not attached yet": {volumeID, map[string]string{root: "vda"}, ""},
		"two disks":        {volumeID, map[string]string{virtio: "vdb", scsi: "sda"}, ""},
		"no volume":        {"", map[string]string{root: "vda"}, ""},
	} {
		h := hosttest.New(t)
		for link, device := range c.links {
			h.Put("/dev/"+device, "")
			h.Link(link, "../../"+device)
		}
		if got := storage.VolumePath(h, c.id); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
