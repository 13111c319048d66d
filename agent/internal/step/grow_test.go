package step_test

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step/storage"
	"github.com/muster/muster/internal/wire"
)

// extended returns a node whose volume the cloud has taken to 2 GB, and whose disk still has one.
func extended(t *testing.T, filesystem, label string) *node {
	n := attached(t)
	n.Prepare.Storage.Filesystem = filesystem
	n.Programs["blkid"] = hosttest.Prints("TYPE="+filesystem+"\nLABEL="+label+"\n", 0)
	n.Programs["xfs_growfs"], n.Programs["resize2fs"] = hosttest.Prints("", 0), hosttest.Prints("", 0)
	n.job.SetDirectory(&wire.Directory{VolumeID: volumeID, VolumeSize: 2})
	n.resize(gib)
	return n
}

func (n *node) resize(size int64) {
	if err := os.Truncate(n.Root()+"/dev/vda", size); err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) mount() {
	n.Put("/proc/self/mounts", "/dev/vda /var/lib/docker "+n.Prepare.Storage.Filesystem+" rw 0 0\n")
}

func TestGrowWaitsForTheMountAndTheDisk(t *testing.T) {
	const rescanFile = "/sys/class/block/vda/device/rescan"
	for filesystem, want := range map[string]string{"xfs": "xfs_growfs /var/lib/docker", "ext4": "resize2fs /dev/vda"} {
		synctest.Test(t, func(t *testing.T) {
			n := extended(t, filesystem, "muster-AAAAA")
			n.Put(rescanFile, "")
			done := make(chan error)
			go func() { done <- storage.Grow().Run(t.Context(), n.input(), &n.job) }()
			waitsFor := func(what string) {
				synctest.Wait()
				if !strings.Contains(n.job.WaitingFor(), what) || len(n.Calls) != 1 {
					t.Errorf("waiting for %q after %q, want %q", n.job.WaitingFor(), n.Calls, what)
				}
			}
			waitsFor("to be mounted")
			n.mount()
			n.job.SetDirectory(n.job.Directory())
			waitsFor("from 1024 MiB to the volume's 2 GB")
			n.holds(rescanFile, "1")
			n.resize(2*gib - 16<<20) // as behind a LUKS header
			n.job.SetDirectory(n.job.Directory())
			if err := <-done; err != nil || strings.Replace(n.Calls[1], n.Root(), "", 1) != want {
				t.Errorf("calls %q and error %v, want %q", n.Calls, err, want)
			}
		})
	}
}

func TestGrowFailsWithItsProgram(t *testing.T) {
	n := extended(t, "xfs", "muster-AAAAA")
	n.mount()
	n.resize(2 * gib)
	n.Programs["xfs_growfs"] = hosttest.Prints("read-only file system", 1)
	err := storage.Grow().Run(t.Context(), n.input(), &n.job)
	if err == nil || !strings.Contains(err.Error(), "cannot grow the file system at /var/lib/docker") {
		t.Errorf("error = %v", err)
	}
}

func TestGrowLeavesTheOperatorsFileSystem(t *testing.T) {
	n := extended(t, "xfs", "mine")
	n.mount()
	n.resize(2 * gib)
	err := storage.Grow().Run(t.Context(), n.input(), &n.job)
	if err != nil || n.Called("xfs_growfs") || !strings.Contains(n.job.Noted(), "did not make it") {
		t.Errorf("error %v, calls %q, note %q", err, n.Calls, n.job.Noted())
	}
}

func TestANewSizeRunsOnlyTheGrowStep(t *testing.T) {
	n := attached(t)
	n.Prepare.Runtime.Name = "docker"
	var again []string
	for _, s := range append(prepared(), storage.Grow()) {
		needs := func(size int) any {
			n.job.SetDirectory(&wire.Directory{VolumeID: volumeID, VolumeSize: size})
			return s.Needs(n.input())
		}
		if !reflect.DeepEqual(needs(1), needs(2)) {
			again = append(again, s.Name)
		}
	}
	if !slices.Equal(again, []string{"grow"}) {
		t.Errorf("these steps run again: %q", again)
	}
}
