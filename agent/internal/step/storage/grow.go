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
)

const gib = 1 << 30

// Grow returns the step "grow". More room is no change to the node's configuration, so it runs no hook again.
func Grow() step.Step {
	return step.Step{Name: "grow", Needs: growNeeds, Run: step.WithKernel(runGrow)}
}

func growNeeds(in step.Input) any {
	var needs []any
	for _, w := range wantedBy(in.Assignment) {
		if made := in.Directory.AllVolumes()[w.name]; made.Size > 0 {
			needs = append(needs, made.ID, made.Size)
		}
	}
	return step.NeedsIf(len(needs) > 0, needs)
}

func runGrow(ctx context.Context, in step.Input, job step.Job) error {
	for _, w := range wantedBy(in.Assignment) {
		if err := grow(ctx, in.Host, job, w, in.Directory.AllVolumes()[w.name].Size); err != nil {
			return err
		}
	}
	return nil
}

// grow has the mounted file system fill its volume. Both programs do nothing to one that does already.
func grow(ctx context.Context, h host.Host, job step.Job, w wanted, size int) error {
	v, err := awaitVolume(ctx, h, job, w.name)
	if err != nil {
		return err
	}
	found, err := probe(ctx, h, v.device)
	if err != nil {
		return err
	}
	// Its maker may have left the room on purpose, and XFS cannot shrink again.
	if !strings.HasPrefix(found.label, labelPrefix) {
		job.Note("left the file system of volume %s at its size, since muster did not make it", w.name)
		return nil
	}
	if err := awaitRoom(ctx, h, job, v, w, size); err != nil {
		return err
	}
	program, target := "xfs_growfs", w.Path
	if w.Filesystem == "ext4" {
		program, target = "resize2fs", v.device
	}
	if err := step.Exec(ctx, h, job, program, target); err != nil {
		return fmt.Errorf("cannot grow the file system at %s: %w", w.Path, err)
	}
	return nil
}

// awaitRoom returns once the volume is mounted, which after a boot can be late, and the kernel sees its size.
func awaitRoom(ctx context.Context, h host.Host, job step.Job, v volume, w wanted, size int) error {
	pause := retry.Backoff{First: 200 * time.Millisecond, Max: 5 * time.Second}
	for {
		mounted, err := isMounted(h, v, w)
		if err != nil {
			return fmt.Errorf("cannot grow volume %s at %s: %w", w.name, w.Path, err)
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
			job.Waiting("waiting for %s to be mounted", w.Path)
		case seen <= int64(size-1)*gib: // encryption keeps a few MiB for itself
			job.Waiting("waiting for the disk of volume %s to grow from %d MiB to the volume's %d GB; "+
				"if the cloud cannot extend a disk in use, stop and start the server", w.name, seen>>20, size)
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
