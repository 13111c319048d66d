package storage

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
)

// formatting is remembered from just before mkfs until it has ended. Until then, what is on the volume is mkfs's own,
// unless it has a signature with another label.
type formatting struct {
	Volume string `json:"volume,omitempty"`
	Label  string `json:"label,omitempty"`
}

// unfinished is the step's memo. The first release had one volume, and so wrote only the latest.
type unfinished struct {
	formatting
	Earlier []formatting `json:"earlier,omitempty"`
}

// take returns what is remembered of one volume, and the memo without it.
func (u unfinished) take(id string) (own formatting, rest unfinished) {
	for _, f := range append(u.Earlier, u.formatting) {
		if f.Volume == id {
			own = f
		} else if f.Volume != "" {
			rest.Earlier = append(rest.Earlier, f)
		}
	}
	return own, rest
}

// labelPrefix marks a file system as muster's own, also for a later server that gets the volume.
const labelPrefix = "muster-"

// signature is what blkid finds on a disk. It is the zero value when that is nothing.
type signature struct{ filesystem, label, partitions string }

// ensureFilesystem leaves the volume with a file system of the wanted type. It formats only a blank volume.
func ensureFilesystem(ctx context.Context, h host.Host, job step.Job, v volume, w wanted) error {
	var memo unfinished
	if err := job.Recall(&memo); err != nil {
		return err
	}
	intent, others := memo.take(v.id)
	found, err := probe(ctx, h, v.device)
	if err != nil {
		return err
	}
	switch resuming := intent.Volume == v.id && (found == signature{} || found.label == intent.Label); {
	case resuming:
	case found.partitions != "":
		return fmt.Errorf("it has a %s partition table, and muster formats only a blank volume; attach another, or wipe this one", found.partitions)
	case found.filesystem == w.Filesystem:
		job.Note("kept the %s file system that was on volume %s", found.filesystem, w.name)
		return job.Remember(others)
	case found != signature{}:
		return fmt.Errorf("it holds %s, not %s, and muster formats only a blank volume; change %s, or wipe the volume",
			found.filesystem, w.Filesystem, w.key("filesystem"))
	default:
		if err := checkBlank(ctx, job, v.device, w.QuickScan); err != nil {
			return err
		}
		// XFS has room for 12 characters.
		intent = formatting{Volume: v.id, Label: labelPrefix + rand.Text()[:5]}
		if err := job.Remember(unfinished{intent, others.Earlier}); err != nil {
			return err
		}
	}
	// overlayfs needs ftype, which was once off by default.
	args := []string{"-f", "-n", "ftype=1"}
	if w.Filesystem == "ext4" {
		args = []string{"-F"}
	}
	if err := step.Exec(ctx, h, job, "mkfs."+w.Filesystem, append(args, "-q", "-L", intent.Label, v.device)...); err != nil {
		return err
	}
	return job.Remember(others)
}

// The statuses with which blkid --probe says that it found nothing, and that it found too much.
const (
	blkidNothing   = 2
	blkidAmbiguous = 8
)

func probe(ctx context.Context, h host.Host, device string) (signature, error) {
	// blkid also says "nothing" of a disk that it cannot open.
	disk, err := os.Open(device)
	if err != nil {
		return signature{}, err
	}
	_ = disk.Close()
	listing, err := host.Output(ctx, h, "blkid", "-p", "-o", "export", device)
	switch host.ExitCode(err) {
	case 0:
	case blkidNothing:
		return signature{}, nil
	case blkidAmbiguous:
		return signature{filesystem: "several signatures"}, nil
	default:
		return signature{}, err
	}
	tags := map[string]string{}
	for line := range strings.Lines(listing) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		tags[key] = value
	}
	return signature{cmp.Or(tags["TYPE"], "an unknown signature"), tags["LABEL"], tags["PTTYPE"]}, nil
}

const (
	scanChunk = 1 << 20
	// A quick scan reads this many chunks at each end, and as many again spread between them.
	quickChunks = 64
)

// checkBlank fails unless the disk reads as zeros.
func checkBlank(ctx context.Context, job step.Job, device string, quick bool) error {
	disk, err := os.Open(device)
	if err != nil {
		return err
	}
	defer func() { _ = disk.Close() }()
	size, err := disk.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(job, "checking that %s (%d MiB) is blank\n", device, size>>20)
	chunks := (size + scanChunk - 1) / scanChunk
	data, zeros := make([]byte, scanChunk), make([]byte, scanChunk)
	for i := range chunks {
		if quick && i >= quickChunks && i < chunks-quickChunks && i%(chunks/quickChunks) != 0 {
			continue
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if i%1024 == 1023 {
			job.Working() // a large volume takes longer than the deadline, which is there for a step that is stuck
		}
		n, err := disk.ReadAt(data, i*scanChunk)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !bytes.Equal(data[:n], zeros[:n]) {
			return fmt.Errorf("it holds data (at %d MiB) but no file system, and muster formats only a blank volume; "+
				"if the data is not wanted, make the file system yourself and retry", i)
		}
	}
	return nil
}
