// Package hooks has the steps that run the role's own scripts.
package hooks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/hook"
	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/setting"
)

// Grace keeps a step's deadline behind its hook's own, which gives the better message.
const Grace = 30 * time.Second

// PreNetwork returns the step "pre-network".
func PreNetwork() step.Step {
	return hookStep("pre-network", func(s *setting.Steps) setting.Hook { return s.PreNetwork })
}

// UpgradeInit returns the step "upgrade-init".
func UpgradeInit() step.Step {
	s := hookStep("upgrade-init", func(s *setting.Steps) setting.Hook { return s.UpgradeInit })
	run := s.Run
	s.Run = func(ctx context.Context, in step.Input, job step.Job) error {
		// ifdown would put this copy back over the node's name servers.
		if err := host.Remove(in.Host, "/etc/resolv.conf.save"); err != nil {
			return err
		}
		return run(ctx, in, job)
	}
	return s
}

// PreConfig returns the step "pre-config".
func PreConfig() step.Step {
	return hookStep("pre-config", func(s *setting.Steps) setting.Hook { return s.PreConfig })
}

// ConfigCommand returns the step "config-command". It runs again with each of the earlier steps that configures the node,
// and with a change to what network returns.
func ConfigCommand(earlier []step.Step, network func(step.Input) any) step.Step {
	s := hookStep("config-command", func(s *setting.Steps) setting.Hook { return s.ConfigCommand })
	command := s.Needs
	earlier = slices.DeleteFunc(slices.Clone(earlier), func(other step.Step) bool { return !other.Configures })
	s.Needs = func(in step.Input) any {
		if command(in) == nil {
			return nil
		}
		// By name, and without the unused, so that a step that a later agent adds changes nothing.
		all := map[string]any{s.Name: command(in), "firewall": in.Assignment.Prepare.Firewall}
		if change := network(in); change != nil {
			all["network"] = change
		}
		for _, other := range earlier {
			if needs := other.Needs(in); needs != nil {
				all[other.Name] = needs
			}
		}
		return all
	}
	return s
}

// hookStep returns a step that runs a hook once, and again when its text changes.
func hookStep(name string, pick func(*setting.Steps) setting.Hook) step.Step {
	return step.Step{
		Name: name, KeepLog: true, Configures: true,
		Needs: func(in step.Input) any {
			h := pick(&in.Assignment.Steps)
			return step.NeedsIf(h.IsSet(), Script(in, h))
		},
		Timeout: func(in step.Input) time.Duration { return Limit(in, pick(&in.Assignment.Steps)) + Grace },
		Run: WhenAddressed(func(ctx context.Context, in step.Input, job step.Job) error {
			if _, err := Run(ctx, in, job, pick(&in.Assignment.Steps)); err != nil {
				return err
			}
			job.Note("exit status 0")
			return nil
		}),
	}
}

// Run runs a hook, with its output in the step's log.
func Run(ctx context.Context, in step.Input, job step.Job, h setting.Hook) (hook.Result, error) {
	return hook.Run(ctx, in.Host, Prepared(in, job, h))
}

// Prepared returns what Run runs.
func Prepared(in step.Input, job step.Job, h setting.Hook) hook.Script {
	return hook.Script{
		Text:    Script(in, h),
		Env:     in.Assignment.Variables(in.Identity.Node, in.Directory),
		Members: in.Hosts.Table(),
		Timeout: Limit(in, h),
		Log:     job,
	}
}

// WhenAddressed runs a step with scripts once the addresses in their variables are known. A process node skips it.
func WhenAddressed(run step.Func) step.Func {
	return step.UnlessProcess("runs no programs", func(ctx context.Context, in step.Input, job step.Job) error {
		in, err := step.AwaitAddresses(ctx, in, job)
		if err != nil {
			return err
		}
		return run(ctx, in, job)
	})
}

// Script returns a hook's text.
func Script(in step.Input, h setting.Hook) []byte {
	if h.File == "" {
		return []byte(h.Command)
	}
	return step.Text(in, h.File)
}

// Limit returns how long a hook may run.
func Limit(in step.Input, h setting.Hook) time.Duration {
	return time.Duration(cmp.Or(h.Timeout, in.Assignment.Prepare.StepTimeout))
}
