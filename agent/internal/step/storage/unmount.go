package storage

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// Unmount returns the step "unmount", which lets go of the volumes that have left the key volumes, or lost their path.
// The coordinator has the cloud delete a volume only after that.
func Unmount() step.Step {
	run := func(ctx context.Context, in step.Input, job step.Job) error {
		return unmountPicked(ctx, in, job, unwanted)
	}
	return step.Step{Name: "unmount", Needs: unmountNeeds, Run: run, Undo: run, UndoesEarlier: true}
}

func unmountNeeds(in step.Input) any {
	paths := map[string]string{}
	for _, w := range listedBy(in.Assignment) {
		paths[w.name] = w.Path
	}
	return step.NeedsIf(len(paths) > 0 && in.Host.Kind() == wire.Machine, paths)
}

// Mounted returns a report's Mounted.
func Mounted(h host.Host, a *wire.Assignment) (names []string) {
	if h.Kind() != wire.Machine {
		return nil
	}
	for _, w := range listedBy(a) {
		names = append(names, w.name)
	}
	lines, err := ownLines(h)
	if err != nil {
		slog.Warn("cannot tell which volumes are mounted", "error", err)
	}
	for _, line := range lines {
		if name, listed := line.owner(); listed {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ownLines returns muster's lines of fstab.
func ownLines(h host.Host) (lines []mount, err error) {
	table, err := host.ReadFile(h, fstab)
	for text := range strings.Lines(string(table)) {
		line := parseMount(text)
		if name, _ := line.owner(); name != "" {
			lines = append(lines, line)
		}
	}
	return lines, err
}

// picker reports whether one of muster's lines has to go.
type picker func(line mount, lines []mount, all []wanted) bool

func (w wanted) hasLine(line mount) bool {
	name, _ := line.owner()
	return name == w.name && line.target == w.Path
}

// unwanted spares the mount of the key storage, which outlasts that key.
func unwanted(line mount, _ []mount, all []wanted) bool {
	_, listed := line.owner()
	return listed && !slices.ContainsFunc(all, func(w wanted) bool { return w.hasLine(line) })
}

// inTheWay picks what cannot wait for the step "unmount": a mount that a new one would cover, that lies above a wanted one
// and is to go, or whose volume moves.
func inTheWay(line mount, lines []mount, all []wanted) bool {
	name, listed := line.owner()
	return slices.ContainsFunc(all, func(w wanted) bool {
		if !listed && !w.listed {
			return false // the key storage alone unmounts nothing
		}
		isNew := !slices.ContainsFunc(lines, w.hasLine)
		return (isNew && (name == w.name || within(line.target, w.Path))) || (within(w.Path, line.target) && unwanted(line, lines, all))
	})
}

// unmountPicked takes away the picked mounts and muster's others below them, the deepest first.
func unmountPicked(ctx context.Context, in step.Input, job step.Job, pick picker) error {
	lines, err := ownLines(in.Host)
	if err != nil {
		return err
	}
	all := wantedBy(in.Assignment)
	picked := slices.DeleteFunc(slices.Clone(lines), func(line mount) bool { return !pick(line, lines, all) })
	slices.SortFunc(lines, func(a, b mount) int { return strings.Compare(b.target, a.target) })
	for _, line := range lines {
		if !slices.ContainsFunc(picked, func(above mount) bool { return within(line.target, above.target) }) {
			continue
		}
		if err := unmount(ctx, in.Host, job, line); err != nil {
			return err
		}
	}
	return nil
}

// unmount waits for as long as the volume is in use. Its line goes last, since that is what the coordinator hears of.
func unmount(ctx context.Context, h host.Host, job step.Job, line mount) error {
	name, _ := line.owner()
	pause := retry.Backoff{First: 500 * time.Millisecond, Max: 10 * time.Second}
	for err := tryUnmount(ctx, h, line); err != nil; err = tryUnmount(ctx, h, line) {
		job.Waiting("waiting to unmount volume %s from %s: %v; stop what uses it", name, line.target, err)
		if err := retry.Sleep(ctx, pause.Next(), job.Wake()); err != nil {
			return err
		}
	}
	job.Working()
	_, err := host.EditFile(h, fstab, func(table string) string {
		return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(table)), func(text string) bool {
			owner, _ := parseMount(text).owner()
			return owner == name
		}), "")
	})
	if err != nil {
		return err
	}
	job.Note("unmounted volume %s from %s", name, line.target)
	return units.Reload(ctx, h)
}

// tryUnmount does not go through systemd, which would stop every service that requires the mount.
func tryUnmount(ctx context.Context, h host.Host, line mount) error {
	table, err := host.ReadFile(h, "/proc/self/mounts")
	if err != nil {
		return err
	}
	if slices.ContainsFunc(slices.Collect(strings.Lines(string(table))), func(text string) bool { return parseMount(text).target == line.target }) {
		if _, err := host.Output(ctx, h, "umount", line.target); err != nil {
			return err
		}
	}
	device, err := host.Path(h, line.source)
	if err != nil {
		return err
	}
	// The kernel refuses this for as long as the disk is mounted in any namespace.
	disk, err := os.OpenFile(device, os.O_RDONLY|os.O_EXCL, 0)
	switch {
	case errors.Is(err, syscall.EBUSY):
		return errors.New("it is still mounted elsewhere, perhaps in a container")
	case err == nil:
		return disk.Close()
	}
	return nil // a disk that has gone holds nothing up
}
