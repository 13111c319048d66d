// Package network has the steps that configure the node's interfaces and its names for other nodes.
package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/hook"
	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/netstate"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/hooks"
	"github.com/muster/muster/internal/osnetconfig"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
)

const (
	osNetConfigPath = "/etc/os-net-config/config.yaml"
	defaultSettle   = time.Minute
	// bootSettle is how long the system's own network service has to bring back what the script made.
	bootSettle = 10 * time.Second
)

// change is one run of the network step.
type change struct {
	Script []byte   `json:"script,omitempty"`
	Config []byte   `json:"config,omitempty"`
	Env    []string `json:"env"`
}

type networkMemory struct {
	// Before is set while a change is on trial.
	Before *netstate.State `json:"before,omitempty"`
	// Applied is the last change that was kept. Made has the addresses and routes that it brought.
	Applied *change  `json:"applied,omitempty"`
	Made    []string `json:"made,omitempty"`
	Output  []string `json:"output,omitempty"`
}

// wiring is the machine's network. Tests replace it.
type wiring interface {
	Read(step.Input) (*netstate.State, error)
	Restore(context.Context, *netstate.State) error
	Probe(context.Context, step.Input) reach
}

type liveWiring struct{ host host.Host }

func (w liveWiring) Read(in step.Input) (*netstate.State, error) {
	return netstate.Read(w.host, primaryOf(in))
}

func primaryOf(in step.Input) netip.Addr {
	return in.Directory.Addresses[in.Assignment.Networks[0].Name]
}

func (w liveWiring) Restore(ctx context.Context, s *netstate.State) error {
	return s.Restore(ctx, w.host)
}

// Step returns the step "network". Call UndoInterrupted first.
func Step(h host.Host) step.Step { return networkStep(liveWiring{h}, host.BootID(h)) }

func networkStep(w wiring, boot string) step.Step {
	return step.Step{
		Name: "network", KeepLog: true,
		Needs: func(in step.Input) any {
			c := networkChange(in)
			return step.NeedsIf(c != nil, []any{c, in.Assignment.Steps.NetworkConfig.OnUpdate, boot})
		},
		Timeout: func(in step.Input) time.Duration {
			return hooks.Limit(in, in.Assignment.Steps.NetworkConfig.Hook) + 2*settleOf(in) + bootSettle + 4*hooks.Grace
		},
		Run: hooks.WhenAddressed(func(ctx context.Context, in step.Input, job step.Job) error {
			n := networkRun{wiring: w, in: in, job: job}
			if err := job.Recall(&n.memory); err != nil {
				return err
			}
			return n.run(ctx)
		}),
	}
}

// UndoInterrupted undoes a change that was on trial when the agent or the machine stopped. It needs no assignment.
func UndoInterrupted(ctx context.Context, h host.Host, store step.Store) error {
	const name = step.MemoPrefix + "network"
	var memory networkMemory
	if err := store.Load(name, &memory); err != nil || memory.Before == nil {
		return err
	}
	err := memory.Before.Restore(ctx, h)
	memory.Before = nil
	return errors.Join(err, store.Save(name, memory))
}

func networkChange(in step.Input) *change {
	config := in.Assignment.Steps.NetworkConfig
	switch {
	case config.OSNetConfig != "":
		return &change{Config: step.Text(in, config.OSNetConfig), Env: in.Assignment.Variables(in.Identity.Node, in.Directory)}
	case config.IsSet():
		return &change{Script: hooks.Script(in, config.Hook), Env: in.Assignment.Variables(in.Identity.Node, in.Directory)}
	}
	return nil
}

// Updates returns the role's network settings if a change to them reaches a running node, and otherwise nil.
func Updates(in step.Input) any {
	c := networkChange(in)
	return step.NeedsIf(c != nil && in.Assignment.Steps.NetworkConfig.OnUpdate, c)
}

func settleOf(in step.Input) time.Duration {
	return cmp.Or(time.Duration(in.Assignment.Steps.NetworkConfig.Settle), defaultSettle)
}

type networkRun struct {
	wiring
	in     step.Input
	job    step.Job
	memory networkMemory
}

func (n *networkRun) run(ctx context.Context) error {
	wanted, applied := networkChange(n.in), n.memory.Applied
	differs := !reflect.DeepEqual(wanted, applied)
	if applied == nil || differs && n.in.Assignment.Steps.NetworkConfig.OnUpdate {
		if err := n.apply(ctx, wanted); err != nil {
			return err
		}
		n.job.Note("exit status 0")
		return n.noteAbsent()
	}

	var lost []string
	var err error
	poll(ctx, min(bootSettle, settleOf(n.in)), func() bool {
		var now *netstate.State
		now, err = n.Read(n.in)
		if err == nil {
			lost = netstate.Missing(n.memory.Made, now.Holdings())
		}
		return len(lost) == 0
	})
	err = cmp.Or(err, context.Cause(ctx))
	if err != nil {
		return err
	}
	if len(lost) == 0 {
		_, _ = fmt.Fprintln(n.job, strings.Join(n.memory.Output, "\n"))
		n.job.Note("exit status 0 when it last ran")
	} else if err := n.apply(ctx, applied); err != nil {
		return err
	} else {
		n.job.Note("exit status 0; ran again as before, because the node had lost %s", text.List(lost, 3))
	}
	if differs {
		n.job.Note("its settings have changed since, which only networkConfig.onUpdate applies")
	}
	return n.noteAbsent()
}

// apply tries a change until it is known to be good or bad.
func (n *networkRun) apply(ctx context.Context, c *change) error {
	if c.Config != nil && !n.in.Host.Has("os-net-config") {
		return errors.New("the node has no os-net-config; put it in the image, or install it in preNetwork")
	}
	for pause := (retry.Backoff{First: time.Second, Max: 15 * time.Second}); ; {
		// With nobody to ask, a cut could not be told from a success.
		if before := n.probe(ctx); before.any() {
			n.job.Working()
			if err := n.try(ctx, c, before); !errors.Is(err, errUnclear) {
				return err
			}
		}
		n.job.Waiting("waiting for the coordinator's machine or a peer to answer on the primary network")
		if err := retry.Sleep(ctx, pause.Next(), n.job.Wake()); err != nil {
			return err
		}
	}
}

func (n *networkRun) probe(ctx context.Context) reach {
	in := n.in
	in.Directory = n.job.Directory()
	return n.Probe(ctx, in)
}

var errUnclear = errors.New("what stopped answering is still silent without the change")

// try makes a change, and keeps it only if the node then reaches what it did before.
func (n *networkRun) try(ctx context.Context, c *change, before reach) error {
	state, err := n.Read(n.in)
	if err != nil {
		return err
	}
	n.memory.Before = state
	if err := n.job.Remember(n.memory); err != nil {
		return err
	}

	result, err := n.execute(ctx, c)
	cut := ""
	if err == nil {
		// Twice in a row, because netplan and its kin return before they have acted.
		good := 0
		poll(ctx, settleOf(n.in), func() bool {
			good++
			if lack := n.probe(ctx).lack(before); lack != "" {
				good, cut = 0, lack
			}
			return good == 2
		})
		err = context.Cause(ctx)
		if err == nil && good > 0 {
			err = n.keep(c, state, result)
			if err == nil {
				return nil
			}
		}
	}

	// A cancelled step must not leave the node cut off.
	undoing, cancel := context.WithTimeout(context.WithoutCancel(ctx), hooks.Grace)
	defer cancel()
	trouble := n.Restore(undoing, state)
	n.memory.Before = nil
	trouble = errors.Join(trouble, n.job.Remember(n.memory))
	switch {
	case trouble != nil:
		return fmt.Errorf("%w, and was only partly undone: %w", cmp.Or(err, fmt.Errorf("it cut the primary network (%s)", cut)), trouble)
	case err != nil:
		return fmt.Errorf("%w; its changes were undone", err)
	case !poll(ctx, settleOf(n.in), func() bool { return n.probe(ctx).lack(before) == "" }):
		if now := n.probe(ctx); now.primary {
			return errUnclear
		}
		return fmt.Errorf("it cut the primary network (%s), and undoing it did not help; reboot or replace the node", cut)
	}
	return fmt.Errorf("exit status 0, but it cut the primary network (%s); its changes were undone", cut)
}

func (n *networkRun) execute(ctx context.Context, c *change) (hook.Result, error) {
	script := hook.Script{Text: c.Script, Env: c.Env, Timeout: hooks.Limit(n.in, n.in.Assignment.Steps.NetworkConfig.Hook), Log: n.job}
	script.Members = n.in.Hosts.Table()
	if c.Config != nil {
		filled, err := osnetconfig.Fill(c.Config, c.Env)
		if err == nil {
			_, err = host.WriteFile(n.in.Host, osNetConfigPath, filled, 0o600)
		}
		if err != nil {
			return hook.Result{}, fmt.Errorf("cannot use osNetConfig: %w", err)
		}
		script.Text = []byte("exec os-net-config --config-file " + osNetConfigPath + " --verbose")
	}
	return hook.Run(ctx, n.in.Host, script)
}

func (n *networkRun) keep(c *change, before *netstate.State, result hook.Result) error {
	after, err := n.Read(n.in)
	if err != nil {
		return err
	}
	// What an earlier change made counts as this one's, for as long as it is there.
	made := netstate.Missing(after.Holdings(), netstate.Missing(before.Holdings(), n.memory.Made))
	return n.job.Remember(networkMemory{Applied: c, Made: made, Output: result.Output})
}

func (n *networkRun) noteAbsent() error {
	addresses, err := n.in.Host.Addresses()
	for _, network := range n.in.Assignment.Networks {
		ip := n.in.Directory.Addresses[network.Name]
		if err == nil && !slices.ContainsFunc(addresses, func(a host.Address) bool { return a.Prefix.Addr() == ip }) {
			n.job.Note("no interface has %s, the address on %s", ip, network.Name)
		}
	}
	return err
}

// poll asks once a second, and says whether done returned true in time.
func poll(ctx context.Context, limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); {
		if time.Now().After(deadline) || retry.Sleep(ctx, time.Second, nil) != nil {
			return false
		}
	}
	return true
}
