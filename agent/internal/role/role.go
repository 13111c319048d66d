// Package role has the steps that a TripleO role template runs on a server. docs/roles.md describes them.
package role

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/hook"
	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// grace keeps a step's deadline behind its hook's own, which gives the better message.
const grace = 30 * time.Second

// PreNetwork returns the step "pre-network".
func PreNetwork() steps.Step {
	return hookStep("pre-network", func(s *setting.Steps) setting.Hook { return s.PreNetwork })
}

// UpgradeInit returns the step "upgrade-init".
func UpgradeInit() steps.Step {
	step := hookStep("upgrade-init", func(s *setting.Steps) setting.Hook { return s.UpgradeInit })
	run := step.Run
	step.Run = func(ctx context.Context, in steps.Input, job steps.Job) error {
		// ifdown would put this copy back over the node's name servers.
		if err := host.Remove(in.Host, "/etc/resolv.conf.save"); err != nil {
			return err
		}
		return run(ctx, in, job)
	}
	return step
}

// PreConfig returns the step "pre-config".
func PreConfig() steps.Step {
	return hookStep("pre-config", func(s *setting.Steps) setting.Hook { return s.PreConfig })
}

// ConfigCommand returns the step "config-command". The node's configuration is what its network and these steps need.
func ConfigCommand(configuring []steps.Step) steps.Step {
	step := hookStep("config-command", func(s *setting.Steps) setting.Hook { return s.ConfigCommand })
	command := step.Needs
	step.Needs = func(in steps.Input) any {
		if command(in) == nil {
			return nil
		}
		// By name, and without the unused, so that a step that a later agent adds changes nothing.
		all := map[string]any{step.Name: command(in), "firewall": in.Assignment.Prepare.Firewall}
		if change := networkChange(in); change != nil && in.Assignment.Steps.NetworkConfig.OnUpdate {
			all["network"] = change
		}
		for _, earlier := range configuring {
			if needs := earlier.Needs(in); needs != nil {
				all[earlier.Name] = needs
			}
		}
		return all
	}
	return step
}

// hookStep returns a step that runs a hook once, and again when its text changes.
func hookStep(name string, pick func(*setting.Steps) setting.Hook) steps.Step {
	return steps.Step{
		Name: name, KeepLog: true,
		Needs: func(in steps.Input) any {
			if h := pick(&in.Assignment.Steps); h.IsSet() {
				return scriptOf(in, h)
			}
			return nil
		},
		Timeout: func(in steps.Input) time.Duration { return limitOf(in, pick(&in.Assignment.Steps)) + grace },
		Run: func(ctx context.Context, in steps.Input, job steps.Job) error {
			if skipped(in, job) {
				return nil
			}
			in, err := awaitAddresses(ctx, in, job)
			if err != nil {
				return err
			}
			h := pick(&in.Assignment.Steps)
			script := hook.Script{Text: scriptOf(in, h), Env: variables(in), Timeout: limitOf(in, h), Log: job}
			if _, err := hook.Run(ctx, in.Host, script); err != nil {
				return err
			}
			job.Note("exit status 0")
			return nil
		},
	}
}

func skipped(in steps.Input, job steps.Job) bool {
	if in.Host.Kind() == wire.Process {
		job.Note("skipped: %v", hook.ErrNotRun)
	}
	return in.Host.Kind() == wire.Process
}

func scriptOf(in steps.Input, h setting.Hook) []byte {
	if h.File == "" {
		return []byte(h.Command)
	}
	return fileOf(in, h.File)
}

func fileOf(in steps.Input, name setting.File) []byte {
	data, _ := text.Saved(in.Assignment.Files[name]) // the coordinator has refused what is not text
	return data
}

func limitOf(in steps.Input, h setting.Hook) time.Duration {
	return time.Duration(cmp.Or(h.Timeout, in.Assignment.Prepare.StepTimeout))
}

func variables(in steps.Input) []string {
	return hook.Variables(in.Identity.Node, in.Assignment, in.Directory)
}

// awaitAddresses returns the input once the node has been allocated an address on each of its role's networks.
func awaitAddresses(ctx context.Context, in steps.Input, job steps.Job) (steps.Input, error) {
	for ; ; in.Directory = job.Directory() {
		var missing []string
		for _, network := range in.Assignment.Networks {
			if !in.Directory.Addresses[network.Name].IsValid() {
				missing = append(missing, network.Name)
			}
		}
		if len(missing) == 0 {
			job.Working()
			return in, nil
		}
		job.Waiting("waiting for the cloud to give this node an address on %s", strings.Join(missing, ", "))
		if err := retry.Sleep(ctx, time.Minute, job.Wake()); err != nil {
			return in, fmt.Errorf("no address on %s: %w", missing[0], err)
		}
	}
}
