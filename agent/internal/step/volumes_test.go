package step_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/storage"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

const mountTable = "/proc/self/mounts"

// volumesNode has a blank disk for each of the volumes data, log and wal, at /dev/NAME.
func volumesNode(t *testing.T) *node {
	n := newNode(t, setting.Prepare{}, "mkfs.xfs", "xfs_growfs")
	n.HasVolume = false
	n.Programs["blkid"] = hosttest.Prints("", blkidNothing)
	n.Programs["umount"] = func(_ context.Context, command host.Command) error {
		lines := slices.Collect(strings.Lines(n.Get(mountTable)))
		n.Put(mountTable, strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.Fields(line)[1] == command.Args[0] }), ""))
		return nil
	}
	for _, name := range []string{"data", "log", "wal"} {
		n.Put("/dev/"+name, "\x00")
		n.Link("/dev/disk/by-id/virtio-id-"+name, "../../"+name)
	}
	n.job.SetDirectory(&wire.Directory{VolumeID: "id-data", VolumeSize: 1, Volumes: wire.CloudVolumes{"log": {ID: "id-log", Size: 1}, "wal": {ID: "id-wal", Size: 1}}})
	return n
}

// list takes each volume as NAME=PATH.
func (n *node) list(volumes ...string) {
	n.Volumes, n.Calls = nil, nil
	for _, volume := range volumes {
		name, path, _ := strings.Cut(volume, "=")
		n.Volumes = append(n.Volumes, wire.Volume{Name: name, Storage: setting.Storage{Path: path, Filesystem: "xfs"}})
	}
}

// settle runs the step storage, and mounts what it has put in fstab, which the fake systemd does not.
func (n *node) settle() {
	n.t.Helper()
	n.mustRun("storage")
	n.Put(mountTable, n.Get(fstab))
}

// did compares the calls that change a disk or a mount, each by its last word.
func (n *node) did(want ...string) {
	n.t.Helper()
	var got []string
	for _, call := range n.Calls {
		words := strings.Fields(strings.ReplaceAll(call, n.Root(), ""))
		if words[0] != "blkid" && call != "systemd reload" {
			got = append(got, words[0]+" "+words[len(words)-1])
		}
	}
	if !slices.Equal(got, want) {
		n.t.Errorf("calls: %q, want %q", got, want)
	}
	n.Calls = nil
}

func (n *node) reportsMounted(want ...string) {
	n.t.Helper()
	if got := storage.Mounted(n.Host, &n.Assignment); !slices.Equal(got, want) {
		n.t.Errorf("the node reports %q as mounted, want %q", got, want)
	}
}

func TestAVolumeIsMountedBeforeThoseBelowIt(t *testing.T) {
	n := volumesNode(t)
	n.HasVolume, n.Prepare.Storage = true, setting.Storage{Path: "/srv/db/data", Filesystem: "xfs"}
	n.Prepare.Runtime.Name = "docker"
	n.list("log=/srv/db/data/log", "raw=", "wal=/srv/db")
	n.settle()
	n.did("mkfs.xfs /dev/wal", "systemd srv-db.mount", "mkfs.xfs /dev/data", "systemd srv-db-data.mount", "mkfs.xfs /dev/log", "systemd srv-db-data-log.mount")
	const line = "/dev/disk/by-id/virtio-id-%s %s xfs defaults,nofail,x-systemd.device-timeout=10min,x-systemd.mount-timeout=10min,%s 0 2\n"
	table := fmt.Sprintf(line, "wal", "/srv/db", "x-muster.volume=wal") + fmt.Sprintf(line, "data", "/srv/db/data", "x-muster") +
		fmt.Sprintf(line, "log", "/srv/db/data/log", "x-muster.volume=log")
	n.holds(fstab, table)
	n.reportsMounted("log", "wal")

	n.settle()
	n.did("systemd srv-db.mount", "systemd srv-db-data.mount", "systemd srv-db-data-log.mount")
	n.holds(fstab, table)

	in := n.input()
	in.Units = []step.Unit{{Name: "db.service"}}
	if err := storage.MountOrder().Run(t.Context(), in, &n.job); err != nil {
		t.Fatal(err)
	}
	for _, dropIn := range []string{"db.service.d/muster-mount-order.conf", "docker.service.d/muster-storage.conf"} {
		n.holds("/etc/systemd/system/"+dropIn, "[Unit]\nRequiresMountsFor=/srv/db /srv/db/data /srv/db/data/log\n")
	}
}

func TestAChangeOfVolumesUnmountsOnlyWhatIsInTheWay(t *testing.T) {
	for name, c := range map[string]struct{ from, to, calls []string }{
		"one is added":             {[]string{"log=/a"}, []string{"log=/a", "wal=/a/b"}, []string{"systemd a.mount", "mkfs.xfs /dev/wal", "systemd a-b.mount"}},
		"one goes":                 {[]string{"log=/a", "wal=/a/b"}, []string{"log=/a"}, []string{"systemd a.mount"}},
		"one moves":                {[]string{"log=/a"}, []string{"log=/b"}, []string{"umount /a", "mkfs.xfs /dev/log", "systemd b.mount"}},
		"one takes another's path": {[]string{"log=/a"}, []string{"wal=/a"}, []string{"umount /a", "mkfs.xfs /dev/wal", "systemd a.mount"}},
		"one comes above": {[]string{"log=/a/b"}, []string{"log=/a/b", "wal=/a"},
			[]string{"umount /a/b", "mkfs.xfs /dev/wal", "systemd a.mount", "mkfs.xfs /dev/log", "systemd a-b.mount"}},
		"the one above goes": {[]string{"log=/a/b", "wal=/a"}, []string{"log=/a/b"},
			[]string{"umount /a/b", "umount /a", "mkfs.xfs /dev/log", "systemd a-b.mount"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := volumesNode(t) // its disks stay blank, so each mount shows as a format
			n.list(c.from...)
			n.settle()
			n.list(c.to...)
			n.settle()
			n.did(c.calls...)
		})
	}
}

func TestTheDataVolumeStaysMountedAsItChangesKeys(t *testing.T) {
	n := volumesNode(t)
	old := setting.Storage{Path: "/srv", Filesystem: "xfs"}
	n.HasVolume, n.Prepare.Storage = true, old
	n.settle()
	n.HasVolume, n.Prepare.Storage = false, setting.Storage{}
	n.list("data=/srv")
	n.settle()
	n.did("systemd srv.mount")
	n.reportsMounted("data")

	n.HasVolume, n.Prepare.Storage = true, old
	n.list()
	n.settle()
	n.Prepare.Storage = setting.Storage{} // its mount outlasts that key
	if err := storage.Unmount().Undo(t.Context(), n.input(), &n.job); err != nil || strings.Count(n.Get(fstab), "\n") != 1 {
		t.Errorf("error %v, and fstab holds %q", err, n.Get(fstab))
	}
	n.did("systemd srv.mount")
	n.reportsMounted()
}

func TestAVolumeThatLeavesIsReportedUntilItIsUnmounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := volumesNode(t)
		n.Put(fstab, "LABEL=root / ext4 defaults 0 1\n")
		n.list("log=/srv/log")
		n.settle()
		n.list()
		umount, idle := n.Programs["umount"], make(chan struct{})
		n.Programs["umount"] = func(ctx context.Context, command host.Command) error {
			select {
			case <-idle:
				return umount(ctx, command)
			default:
				return errors.New("target is busy")
			}
		}
		done := make(chan error)
		go func() { done <- storage.Unmount().Undo(t.Context(), n.input(), &n.job) }()
		synctest.Wait()
		if got := n.job.WaitingFor(); !strings.Contains(got, "volume log from /srv/log") || !strings.Contains(got, "target is busy") {
			t.Errorf("waiting for %q", got)
		}
		n.reportsMounted("log")
		close(idle)
		if err := <-done; err != nil || n.Called("systemd stop") {
			t.Errorf("error %v, calls %q", err, n.Calls)
		}
		n.holds(fstab, "LABEL=root / ext4 defaults 0 1\n")
		n.reportsMounted()
	})
}

func TestTheMissingVolumeIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := volumesNode(t)
		n.list("log=/a", "spool=/b")
		done := make(chan error)
		go func() { done <- n.run("storage") }()
		for _, want := range []string{"the cloud to make volume spool", "volume spool (id-spool) to appear"} {
			synctest.Wait()
			if got := n.job.WaitingFor(); !strings.Contains(got, want) {
				t.Errorf("waiting for %q, want %q", got, want)
			}
			n.job.SetDirectory(&wire.Directory{Volumes: wire.CloudVolumes{"log": {ID: "id-log"}, "spool": {ID: "id-spool"}}})
		}
		n.Put("/dev/spool", "data")
		n.Link("/dev/disk/by-id/virtio-id-spool", "../../spool")
		if err := <-done; err == nil || !strings.Contains(err.Error(), "cannot mount volume spool (id-spool) at /b: it holds data") {
			t.Errorf("error = %v", err)
		}
	})
}

func TestEachVolumeGrowsWithNoOtherStep(t *testing.T) {
	n := volumesNode(t)
	n.list("data=/a", "log=/b")
	n.settle()
	before := n.input()
	n.job.SetDirectory(&wire.Directory{VolumeID: "id-data", VolumeSize: 1, Volumes: wire.CloudVolumes{"log": {ID: "id-log", Size: 2}}})
	for _, s := range append(prepared(), storage.Grow(), storage.MountOrder(), storage.Unmount()) {
		if again := !reflect.DeepEqual(s.Needs(before), s.Needs(n.input())); again != (s.Name == "grow") {
			t.Errorf("step %s runs again: %t", s.Name, again)
		}
	}
	n.Programs["blkid"], n.Calls = hosttest.Prints("TYPE=xfs\nLABEL=muster-AAAAA\n", 0), nil
	if err := errors.Join(os.Truncate(n.Root()+"/dev/log", 2*gib), storage.Grow().Run(t.Context(), n.input(), &n.job)); err != nil {
		t.Fatal(err)
	}
	n.did("xfs_growfs /a", "xfs_growfs /b")
}
