package storage

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/retry"
)

// volume is an attached Cinder volume.
type volume struct {
	// link is its name under /dev/disk/by-id, and device is where that leads.
	id, link, device string
}

// serialLength is how much of a volume's id virtio keeps.
const serialLength = 20

// findVolume returns a volume with no link while the disk is not there.
func findVolume(h host.Host, id string) (volume, error) {
	v, serial := volume{id: id}, id[:min(len(id), serialLength)]
	for _, link := range host.List(h, "/dev/disk/by-id", "*") {
		if !strings.HasSuffix(link, id) && !strings.HasSuffix(link, serial) {
			continue
		}
		device, err := host.Path(h, link)
		switch {
		case err != nil || !host.Exists(h, link):
		case v.link == "":
			v.link, v.device = link, device
		case device != v.device:
			return v, fmt.Errorf("cannot tell which disk is volume %s: both %s and %s have its id", id, v.link, link)
		}
	}
	return v, nil
}

func awaitVolume(ctx context.Context, h host.Host, job step.Job, name string) (volume, error) {
	pause := retry.Backoff{First: 100 * time.Millisecond, Max: 2 * time.Second}
	for {
		if id := job.Directory().AllVolumes()[name].ID; id == "" {
			job.Waiting("waiting for the cloud to make volume %s", name)
		} else if v, err := findVolume(h, id); err != nil || v.link != "" {
			job.Working()
			return v, err
		} else {
			job.Waiting("waiting for volume %s (%s) to appear under /dev/disk/by-id", name, id)
		}
		if err := retry.Sleep(ctx, pause.Next(), job.Wake()); err != nil {
			return volume{}, err
		}
	}
}

// VolumePath returns a volume's link under /dev/disk/by-id, or "" unless exactly one disk has its id.
func VolumePath(h host.Host, id string) string {
	if id == "" {
		return ""
	}
	v, err := findVolume(h, id)
	if err != nil {
		return ""
	}
	return v.link
}
