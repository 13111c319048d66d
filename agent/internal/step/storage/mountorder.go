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

// MountOrder returns the step "mount-order", which has the services of the node's config wait for the data volume.
// The mount has nofail, so a boot would otherwise start them first, and they would write to the root disk underneath it.
// It has no Undo, since the mount outlasts the role's storage key.
func MountOrder() step.Step {
	return step.Step{Name: "mount-order", Needs: mountOrderNeeds, Run: runMountOrder}
}

func mountOrderNeeds(in step.Input) any {
	storage := in.Assignment.Prepare.Storage
	if storage.Path == "" || in.Host.Kind() != wire.Machine {
		return nil
	}
	// The units' digests count, as a changed unit may have another place in the boot.
	return []any{storage.Path, in.Units}
}

func runMountOrder(ctx context.Context, in step.Input, job step.Job) error {
	storage := in.Assignment.Prepare.Storage
	var services []string
	for _, u := range in.Units {
		disabled := u.Enabled != nil && !*u.Enabled
		if strings.HasSuffix(u.Name, ".service") && !u.Masked && !u.Dropped && !disabled {
			services = append(services, u.Name)
		}
	}
	waiting, err := units.CanWaitFor(ctx, in.Host, mountUnit(storage), services)
	if err != nil {
		return err
	}
	dropIns := map[string][]byte{}
	for _, name := range waiting {
		dropIns[path.Join("/etc/systemd/system", name+".d", "muster-mount-order.conf")] = requireMount(storage.Path)
	}
	if err := step.ReplaceFiles(in.Host, job, dropIns); err != nil {
		return err
	}
	exempt := slices.DeleteFunc(services, func(name string) bool { return slices.Contains(waiting, name) })
	if len(exempt) > 0 {
		job.Note("these do not wait for %s, since the boot or a login needs them: %s", storage.Path, strings.Join(exempt, ", "))
	}
	return units.Reload(ctx, in.Host)
}

// requireMount returns a drop-in with which a unit starts only once dir is mounted.
func requireMount(dir string) []byte {
	return []byte(step.Generated + "[Unit]\nRequiresMountsFor=" + dir + "\n")
}
