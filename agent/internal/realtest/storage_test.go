//go:build real

package realtest

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// disk is an image file in a fake machine that has the real blkid and mkfs. A container cannot mount it.
type disk struct {
	*hosttest.Host
	job   steptest.Job
	image string
}

func newDisk(t *testing.T, script string) *disk {
	const id = "3f2c9d1e-7b4a-4c55-9e10-aabbccddeeff"
	d := &disk{Host: hosttest.New(t)}
	for _, program := range []string{"blkid", "mkfs.xfs", "mkfs.ext4"} {
		d.Programs[program] = machine.Run
	}
	d.Put("/dev/vdb", "")
	d.Link("/dev/disk/by-id/virtio-"+id[:20], "../../vdb")
	d.job.SetDirectory(&wire.Directory{VolumeID: id})
	d.image = d.Root() + "/dev/vdb"
	d.sh(t, "truncate -s 320M $disk; "+script)
	return d
}

func (d *disk) sh(t *testing.T, script string) string { return sh(t, "disk="+d.image+"; "+script) }

// state changes with any write.
func (d *disk) state(t *testing.T) string { return d.sh(t, "stat -c %y $disk; cksum <$disk") }

func (d *disk) run(t *testing.T, filesystem string) error {
	role := setting.Prepare{Storage: setting.Storage{Path: "/var/lib/docker", Filesystem: filesystem}}
	return runStep(t.Context(), "storage", d, role, nil, &d.job)
}

func TestRealStorage(t *testing.T) {
	if delegated(t, "packages") {
		return
	}
	for _, filesystem := range []string{"xfs", "ext4"} {
		t.Run("blank to "+filesystem, func(t *testing.T) {
			d := newDisk(t, "")
			must(t, d.run(t, filesystem))
			expect(t, "type", d.sh(t, "blkid -p -o value -s TYPE $disk"), filesystem)
			before := d.state(t)
			must(t, d.run(t, filesystem))
			d.job.Memory = nil // as on the node's replacement
			must(t, d.run(t, filesystem))
			expect(t, "the disk after reruns", d.state(t), before)
		})
	}
	for name, c := range map[string]struct{ script, complaint string }{
		"another file system": {"mkfs.ext4 -q $disk", "holds ext4"},
		"swap":                {"mkswap $disk", "holds swap"},
		"dos table":           {"echo 'label: dos' | sfdisk -q $disk", "dos partition table"},
		"gpt table":           {"echo 'label: gpt' | sfdisk -q $disk", "gpt partition table"},
		"one byte of data":    {"printf x | dd of=$disk bs=1 seek=170000001 conv=notrunc", "holds data (at 162 MiB)"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk(t, c.script)
			before := d.state(t)
			if err := d.run(t, "xfs"); err == nil || !strings.Contains(err.Error(), c.complaint) {
				t.Errorf("error = %v, want %q", err, c.complaint)
			}
			expect(t, "the disk", d.state(t), before)
			expect(t, "fstab", d.Get("/etc/fstab"), "")
		})
	}
	for name, c := range map[string]struct {
		left    string
		resumes bool
	}{
		"killed before the superblock": {"dd if=/dev/zero of=$disk bs=4096 count=1 conv=notrunc", true},
		"killed after the superblock":  {"dd if=/dev/zero of=$disk bs=1M seek=80 count=200 conv=notrunc", true},
		"killed, then used by someone": {"mkfs.ext4 -qF $disk", false},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk(t, "")
			d.Programs["mkfs.xfs"] = func(ctx context.Context, command host.Command) error {
				must(t, machine.Run(ctx, command))
				d.sh(t, c.left)
				return errors.New("killed")
			}
			if d.run(t, "xfs") == nil {
				t.Fatal("the run was not killed")
			}
			d.Programs["mkfs.xfs"] = machine.Run
			if err := d.run(t, "xfs"); (err == nil) != c.resumes {
				t.Fatalf("the next run: %v", err)
			}
			if c.resumes {
				d.sh(t, "xfs_repair -n -f $disk")
			} else {
				d.sh(t, "e2fsck -fn $disk")
			}
		})
	}
}
