package storage

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/wire"
)

// MountOrder returns the step "mount-order", which has the services of the node's config wait for the volumes.
// A mount has nofail, so a boot would otherwise start them first, and they would write to the root disk underneath it.
// It has no Undo, since a mount outlasts the role's storage key, and a drop-in for a path with no mount asks for nothing.
func MountOrder() step.Step {
	return step.Step{Name: "mount-order", Needs: mountOrderNeeds, Run: runMountOrder}
}

func mountOrderNeeds(in step.Input) any {
	var needs []any
	for _, w := range wantedBy(in.Assignment) {
		needs = append(needs, w.Path)
	}
	// The units' digests count, as a changed unit may have another place in the boot.
	return step.NeedsIf(len(needs) > 0 && in.Host.Kind() == wire.Machine, append(needs, in.Units))
}

func runMountOrder(ctx context.Context, in step.Input, job step.Job) error {
	var services []string
	for _, u := range in.Units {
		disabled := u.Enabled != nil && !*u.Enabled
		if strings.HasSuffix(u.Name, ".service") && !u.Masked && !u.Dropped && !disabled {
			services = append(services, u.Name)
		}
	}
	awaited := map[string][]string{}
	for _, w := range wantedBy(in.Assignment) {
		waiting, err := units.CanWaitFor(ctx, in.Host, w.unit(), services)
		if err != nil {
			return err
		}
		for _, name := range waiting {
			awaited[name] = append(awaited[name], w.Path)
		}
		exempt := slices.DeleteFunc(slices.Clone(services), func(name string) bool { return slices.Contains(waiting, name) })
		if len(exempt) > 0 {
			job.Note("these do not wait for %s, since the boot or a login needs them: %s", w.Path, strings.Join(exempt, ", "))
		}
	}
	dropIns := map[string][]byte{}
	for name, dirs := range awaited {
		dropIns[path.Join("/etc/systemd/system", name+".d", "muster-mount-order.conf")] = requireMounts(dirs)
	}
	if err := step.ReplaceFiles(in.Host, job, dropIns); err != nil {
		return err
	}
	return units.Reload(ctx, in.Host)
}

// requireMounts returns a drop-in with which a unit starts only once the directories are mounted.
func requireMounts(dirs []string) []byte {
	return []byte(step.Generated + "[Unit]\nRequiresMountsFor=" + strings.Join(dirs, " ") + "\n")
}
