package prepare

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

type containerRuntime struct {
	program, unit, config, dataRoot string
	rpm, deb                        string
}

var runtimes = map[string]containerRuntime{
	setting.RuntimeDocker: {"dockerd", "docker.service", "/etc/docker/daemon.json", "/var/lib/docker", "docker", "docker.io"},
	setting.RuntimeCRIO:   {"crio", "crio.service", "/etc/crio/crio.conf.d/90-muster.conf", "/var/lib/containers", "cri-o", "cri-o"},
}

func runtimeNeeds(in steps.Input) any {
	role := &in.Assignment.Prepare
	if role.Runtime.Name == "" {
		return nil
	}
	// The storage step may stop the runtime, and relies on this one to start it again.
	return installNeeds(in, role.Runtime, in.Assignment.Files[role.Runtime.ConfigFile], storageNeeds(in), booleansOf(in, "runtime"))
}

func runRuntime(ctx context.Context, in steps.Input, job steps.Job) error {
	wanted := in.Assignment.Prepare.Runtime
	runtime, known := runtimes[wanted.Name]
	if !known {
		return fmt.Errorf("cannot set up the runtime %q: this agent knows only docker and crio; upgrade it", wanted.Name)
	}
	if err := checkDockerSource(in.Host, wanted); err != nil {
		return err
	}
	digest := ""
	if wanted.ConfigFile != "" {
		config, err := contents(in, wanted.ConfigFile)
		if err != nil {
			return err
		}
		// It comes before the package, which may start the runtime. It may hold a proxy's password.
		if _, err := host.WriteFile(in.Host, runtime.config, config, 0o600); err != nil {
			return err
		}
		digest = fmt.Sprintf("%x", sha256.Sum256(config))
	}
	if err := installRuntime(ctx, in, job, runtime); err != nil {
		return err
	}
	if err := setBooleans(ctx, in, job, "runtime"); err != nil {
		return err
	}
	if err := units.Enable(ctx, in.Host, runtime.unit); err != nil {
		return err
	}
	if err := units.Reload(ctx, in.Host); err != nil {
		return err
	}
	var memory installMemory
	if err := job.Recall(&memory); err != nil {
		return err
	}
	if digest == "" || digest == memory.Config {
		return units.Start(ctx, in.Host, runtime.unit)
	}
	if err := units.Restart(ctx, in.Host, runtime.unit); err != nil {
		return err
	}
	memory.Config = digest
	return job.Remember(memory)
}

func watchRuntime(ctx context.Context, in steps.Input, report func([]wire.UnitReport)) {
	units.Guard(ctx, in, runtimes[in.Assignment.Prepare.Runtime.Name].unit, report)
}

func installRuntime(ctx context.Context, in steps.Input, job steps.Job, runtime containerRuntime) error {
	role := &in.Assignment.Prepare
	if len(role.Runtime.Packages) > 0 {
		return install(ctx, in, job, role.Runtime.Packages)
	}
	var memory installMemory
	if err := job.Recall(&memory); err != nil {
		return err
	}
	// An image may have the runtime under another package's name, such as docker-ce.
	if memory.Began.IsZero() && in.Host.Has(runtime.program) {
		return nil
	}
	manager, err := managerName(in.Host, role.PackageManager)
	if err != nil {
		return err
	}
	if manager == "apt" {
		return install(ctx, in, job, []string{runtime.deb})
	}
	return install(ctx, in, job, []string{runtime.rpm})
}
