// Package storage has the steps that format, mount and grow the data volume.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/runtimes"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Step returns the step "storage", which formats and mounts the data volume.
func Step() step.Step {
	return step.Step{Name: "storage", Configures: true, Needs: Needs, Run: step.WithKernel(runStorage), Watch: watchStorage}
}

// Needs returns what the step "storage" depends on.
func Needs(in step.Input) any {
	role := &in.Assignment.Prepare
	if role.Storage.Path == "" {
		return nil
	}
	needs := []any{role.Storage, role.Runtime.Name}
	if in.Directory != nil {
		needs = append(needs, in.Directory.VolumeID)
	}
	return needs
}

func runStorage(ctx context.Context, in step.Input, job step.Job) error {
	if !in.Assignment.HasVolume {
		return errors.New("cannot set up storage: the node has no volume; set the role's volume.size")
	}
	v, err := awaitVolume(ctx, in.Host, job)
	if err != nil {
		return err
	}
	if err := mountVolume(ctx, in.Host, job, v, &in.Assignment.Prepare); err != nil {
		return fmt.Errorf("cannot mount volume %s at %s: %w", v.id, in.Assignment.Prepare.Storage.Path, err)
	}
	return nil
}

func mountUnit(storage setting.Storage) string {
	return unit.UnitNamePathEscape(storage.Path) + ".mount"
}

func watchStorage(ctx context.Context, in step.Input, report func([]wire.UnitReport)) {
	if in.Host.Kind() != wire.Machine {
		report(nil)
		<-ctx.Done()
		return
	}
	units.Guard(ctx, in, mountUnit(in.Assignment.Prepare.Storage), report)
}

func mountVolume(ctx context.Context, h host.Host, job step.Job, v volume, role *setting.Prepare) error {
	storage := role.Storage
	// Every refusal comes before the first change.
	mounted, err := isMounted(h, v, storage)
	if err != nil {
		return err
	}
	old, err := host.ReadFile(h, fstab)
	if err != nil {
		return err
	}
	table, err := withVolume(string(old), v.link, storage)
	if err != nil {
		return err
	}
	if !mounted {
		if err := makeRoom(ctx, h, job, v, role); err != nil {
			return err
		}
	}
	for name, runtime := range runtimes.Known {
		// nofail takes the mount out of the boot's order, and a runtime that came first would write underneath it.
		dropIn := path.Join("/etc/systemd/system", runtime.Unit+".d", "muster-storage.conf")
		if name == role.Runtime.Name || strings.HasPrefix(storage.Path+"/", runtime.DataRoot+"/") {
			_, err = host.WriteFile(h, dropIn, requireMount(storage.Path), 0o644)
		} else {
			err = host.Remove(h, dropIn)
		}
		if err != nil {
			return err
		}
	}
	if mounted && table != string(old) {
		// A remount would pass over some, such as XFS's quotas, without a word.
		job.Note("the volume was mounted already: changed options take effect at the next reboot")
	}
	if _, err := host.EditFile(h, fstab, func(string) string { return table }); err != nil {
		return err
	}
	if err := units.Reload(ctx, h); err != nil {
		return err
	}
	// systemd mounts it now as it will at boot, so a wrong option shows at once.
	if err := units.Start(ctx, h, mountUnit(storage)); err != nil {
		return err
	}
	if host.Exists(h, "/sys/fs/selinux/enforce") {
		// A new file system's root has no label. What is below it is left as it is.
		return step.Exec(ctx, h, job, "restorecon", storage.Path)
	}
	return nil
}

// makeRoom readies the volume, and the directory that it will cover.
func makeRoom(ctx context.Context, h host.Host, job step.Job, v volume, role *setting.Prepare) error {
	hidden, err := firstFile(h, role.Storage.Path)
	if err != nil {
		return err
	}
	if hidden != "" && !role.Storage.MountOver {
		return fmt.Errorf("that would hide files such as %s; move them away, or set storage.mountOver", hidden)
	}
	if err := ensureFilesystem(ctx, h, job, v, role.Storage); err != nil {
		return err
	}
	runtime, managed := runtimes.Known[role.Runtime.Name]
	if hidden == "" || !managed {
		return nil
	}
	// A socket left listening would start the runtime again before the mount is there.
	if err := units.Stop(ctx, h, strings.TrimSuffix(runtime.Unit, "service")+"socket"); err != nil {
		return err
	}
	return units.Stop(ctx, h, runtime.Unit)
}

// isMounted fails when the volume is mounted in another way, or something else has its place.
func isMounted(h host.Host, v volume, storage setting.Storage) (bool, error) {
	table, err := host.ReadFile(h, "/proc/self/mounts")
	if err != nil {
		return false, err
	}
	var elsewhere error
	for line := range strings.Lines(string(table)) {
		m := parseMount(line)
		device, _ := host.Path(h, m.source)
		switch {
		case m.target == storage.Path && device != v.device:
			return false, fmt.Errorf("%s is mounted there; unmount it, or choose another storage.path", m.source)
		case m.target == storage.Path && m.filesystem != storage.Filesystem:
			return false, fmt.Errorf("it is mounted there as %s; set storage.filesystem to that", m.filesystem)
		case m.target == storage.Path:
			return true, nil
		case device == v.device:
			elsewhere = fmt.Errorf("it is mounted at %s; unmount it first", m.target)
		}
	}
	return false, elsewhere
}

// firstFile returns something below dir that is not a directory, or "".
func firstFile(h host.Host, dir string) (string, error) {
	root, err := host.Path(h, dir)
	if err != nil || !host.Exists(h, dir) {
		return "", err
	}
	found := ""
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		found = dir + strings.TrimPrefix(name, root)
		return fs.SkipAll
	})
	return found, err
}
