//go:build real

package realtest

import (
	"context"
	"errors"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/storage"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

func TestRealVolumes(t *testing.T) {
	if delegated(t, "packages") {
		return
	}
	const logID = "9a8b7c6d-1111-4222-8333-444455556666"
	d := newDisk(t, "")
	logImage := d.Root() + "/dev/vdc"
	sh(t, "truncate -s 64M "+logImage)
	d.Link("/dev/disk/by-id/virtio-"+logID[:20], "../../vdc")
	d.job.SetDirectory(&wire.Directory{VolumeID: d.job.Directory().VolumeID, Volumes: wire.CloudVolumes{"log": {ID: logID}}})
	data := wire.Volume{Name: "data", Storage: setting.Storage{Path: "/srv/log/data", Filesystem: "xfs"}}
	log := wire.Volume{Name: "log", Storage: setting.Storage{Path: "/srv/log", Filesystem: "ext4"}}
	run := func(volumes ...wire.Volume) error {
		in := step.Input{Host: d, Assignment: &wire.Assignment{Volumes: volumes}, Directory: d.job.Directory()}
		return storage.Step().Run(t.Context(), in, &d.job)
	}

	// Another volume's mkfs comes between one that was killed and its second try.
	d.Programs["mkfs.xfs"] = func(ctx context.Context, command host.Command) error {
		must(t, machine.Run(ctx, command))
		d.sh(t, "dd if=/dev/zero of=$disk bs=4096 count=1 conv=notrunc")
		return errors.New("killed")
	}
	if run(data) == nil {
		t.Fatal("the run was not killed")
	}
	d.Programs["mkfs.xfs"] = machine.Run
	must(t, run(data, log))
	d.sh(t, "xfs_repair -n -f $disk; e2fsck -fn "+logImage)
	expect(t, "the mount points, as libmount reads them", sh(t, "findmnt --tab-file "+d.Root()+"/etc/fstab -nro TARGET,FSTYPE | xargs"),
		"/srv/log ext4 /srv/log/data xfs")

	both := func() string { return d.state(t) + sh(t, "stat -c %y "+logImage+"; cksum <"+logImage) }
	before := both()
	d.job.Memory = nil // as on the node's replacement
	d.Put("/etc/fstab", "")
	must(t, run(data, log))
	expect(t, "the disks after a replacement", both(), before)
}
