package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/setting"
)

const gib = 1 << 30

// Grow returns the step "grow". More room is no change to the node's configuration, so it runs no hook again.
func Grow() step.Step {
	return step.Step{Name: "grow", Needs: growNeeds, Run: step.WithKernel(runGrow)}
}

func growNeeds(in step.Input) any {
	if in.Assignment.Prepare.Storage.Path == "" || in.Directory == nil || in.Directory.VolumeSize == 0 {
		return nil
	}
	return []any{in.Directory.VolumeID, in.Directory.VolumeSize}
}

// runGrow has the mounted file system fill its volume. Both programs do nothing to one that does already.
func runGrow(ctx context.Context, in step.Input, job step.Job) error {
	h, storage := in.Host, in.Assignment.Prepare.Storage
	v, err := awaitVolume(ctx, h, job)
	if err != nil {
		return err
	}
	found, err := probe(ctx, h, v.device)
	if err != nil {
		return err
	}
	// Its maker may have left the room on purpose, and XFS cannot shrink again.
	if !strings.HasPrefix(found.label, labelPrefix) {
		job.Note("left the file system at its size, since muster did not make it")
		return nil
	}
	if err := awaitRoom(ctx, h, job, v, storage, in.Directory.VolumeSize); err != nil {
		return err
	}
	program, target := "xfs_growfs", storage.Path
	if storage.Filesystem == "ext4" {
		program, target = "resize2fs", v.device
	}
	if err := step.Exec(ctx, h, job, program, target); err != nil {
		return fmt.Errorf("cannot grow the file system at %s: %w", storage.Path, err)
	}
	return nil
}

// awaitRoom returns once the volume is mounted, which after a boot can be late, and the kernel sees its size.
func awaitRoom(ctx context.Context, h host.Host, job step.Job, v volume, storage setting.Storage, size int) error {
	pause := retry.Backoff{First: 200 * time.Millisecond, Max: 5 * time.Second}
	for {
		mounted, err := isMounted(h, v, storage)
		if err != nil {
			return fmt.Errorf("cannot grow volume %s at %s: %w", v.id, storage.Path, err)
		}
		// This has the kernel ask a SCSI disk for its size. A virtio or NVMe disk announces a new size, and has no such file.
		err = host.WriteControl(h, path.Join("/sys/class/block", path.Base(v.device), "device/rescan"), "1")
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("cannot rescan %s: %w", v.link, err)
		}
		seen, err := diskSize(v.device)
		switch {
		case err != nil:
			return err
		case !mounted:
			job.Waiting("waiting for %s to be mounted", storage.Path)
		case seen <= int64(size-1)*gib: // encryption keeps a few MiB for itself
			job.Waiting("waiting for the disk to grow from %d MiB to the volume's %d GB; "+
				"if the cloud cannot extend a disk in use, stop and start the server", seen>>20, size)
		default:
			job.Working()
			return nil
		}
		if err := retry.Sleep(ctx, pause.Next(), job.Wake()); err != nil {
			return err
		}
	}
}

func diskSize(device string) (int64, error) {
	disk, err := os.Open(device)
	if err != nil {
		return 0, err
	}
	size, err := disk.Seek(0, io.SeekEnd)
	return size, errors.Join(err, disk.Close())
}
