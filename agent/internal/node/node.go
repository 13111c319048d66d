// Package node is the running agent: it ties the uplink, gossip, facts and steps together.
package node

import (
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/agent/internal/facts"
	"github.com/muster/muster/agent/internal/gossip"
	"github.com/muster/muster/agent/internal/hook"
	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/hostsfile"
	"github.com/muster/muster/agent/internal/reboot"
	"github.com/muster/muster/agent/internal/state"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/updates"
	"github.com/muster/muster/agent/internal/uplink"
	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/watchdog"
	"github.com/muster/muster/internal/wire"
)

// The files in the state directory, besides the steps'.
const (
	identityFile   = "identity"
	assignmentFile = "assignment"
	keyringFile    = "keyring"
	directoryFile  = "directory"
	memoryFile     = "memory"
	reachedFile    = "reached"
)

type assigned struct {
	ID         uint64           `json:"id,string"`
	Assignment *wire.Assignment `json:"assignment"`
	// Level is the wire.Level of the agent that stored it.
	Level int `json:"level,omitempty"`
}

// memory is what the node must not forget about itself.
type memory struct {
	Sequence uint64 `json:"sequence,string"`
	// Installed is set for good once the node container has been seen, until Marks changes.
	Installed bool `json:"installed"`
	// MasterAPI is the same for a master API container.
	MasterAPI bool `json:"masterAPI,omitempty"`
	Marks     int  `json:"marks"`
}

type node struct {
	config   state.Config
	dir      *state.Dir
	host     host.Host
	dialer   uplink.Dialer
	gossip   *gossip.Gossip
	runner   *step.Runner
	hosts    hostsfile.Source
	updaters updaters
	// reached is where the uplink last opened, if not at the config's address. It belongs to the uplink's goroutine.
	reached string
	// look wakes the main loop, and send the uplink.
	look, send bell.Bell
	// rebootAnnounced fires when an uplink that told of a reboot has closed.
	rebootAnnounced bell.Bell
	// idle is read by the main loop between its rounds, once looping is set.
	idle     chan struct{}
	looping  atomic.Bool
	upgrader *upgrader
	// stop ends serve.
	stop func()
	// life ends when the agent stops, and with it the commands that outlive their uplinks, which detached has.
	life     context.Context
	detached sync.WaitGroup
	once     hook.Once
	// boot is the id of the present boot, and rebootBegun means that the coordinator has had it end.
	boot        string
	rebootBegun atomic.Bool

	mu       sync.Mutex // guards the rest
	identity identity
	keyring  wire.Keyring
	// keyringUnsaved means that a restart would bring back an earlier one.
	keyringUnsaved bool
	assigned       assigned
	directory      *wire.Directory
	hostsTable     wire.HostsTable
	// usedSequence is the highest under which the coordinator holds a summary other than the present one.
	usedSequence uint64
	facts        *facts.Facts // nil before the first reading
	// firewallWarnings are as of the last look at the rules.
	firewallWarnings []wire.Warning
	// health is the probe's last word, or nil. probeInput is what a new one starts from.
	health     *wire.StepReport
	probeInput step.Input
	// offers are the files to publish.
	offers  map[string][]byte
	summary wire.Summary
	signed  []byte
	report  wire.Report
	// uplinkTrouble is empty while the uplink is open.
	uplinkTrouble string
	// rebooting is set once the agent has seen the machine begin a reboot.
	rebooting bool
	// session is the last uplink.
	session *session
	fetched fetched
}

// serve runs the node until ctx ends, or it stops for a trial.
func (u *upgrader) serve(ctx context.Context, root string, config state.Config) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dir := u.dir
	if err := dir.Claim(root, config); err != nil {
		return err
	}

	n := &node{config: config, dir: dir, host: host.NewLocal(config.Host),
		look: bell.New(), send: bell.New(), rebootAnnounced: bell.New(), idle: make(chan struct{}),
		uplinkTrouble: "not tried yet", upgrader: u, stop: stop}
	n.dialer.Roots = func() *x509.CertPool { return n.trust().coordinatorRoots() }
	if config.Host == wire.Process {
		n.host, n.dialer.From = host.NewProcess(root, config.Addresses), config.Addresses[0]
	}
	n.life, n.boot, n.once = ctx, reboot.ID(n.host), hook.Once{Store: dir, Tasks: &n.detached}
	id, err := n.loadIdentity()
	if err != nil {
		return err
	}
	n.gossip = gossip.New(gossip.NewView(n.heard))
	n.updaters = updaters{address: updates.Address(n.host), adopted: config.Adopted}
	n.updaters.Updaters, err = updates.New(n.host, dir, n.boot, n.look.Ring)
	if err != nil {
		return err
	}
	work := n.permitted(bringUp(n.host))
	if u.onTrial() {
		work = watchOnly(work)
		go n.reportTrialHealth(ctx)
	} else {
		n.tidy(ctx)
	}
	n.runner, err = step.NewRunner(dir, work, n.look.Ring)
	if err != nil {
		return err
	}
	main := &loop{node: n}
	if err := n.load(&main.memory); err != nil {
		return err
	}
	if err := n.gossip.SetKeys(n.keyring.Gossip); err != nil {
		slog.Warn("cannot use the stored gossip keys; the coordinator will send them again", "error", err)
		n.keyring = wire.Keyring{Roots: n.keyring.Roots}
	}
	// An earlier agent stored only the fields that it knew. With no id, the coordinator sends the whole table.
	if n.hostsTable.ID != n.hostsTable.Digest() {
		n.hostsTable.ID = 0
	}
	n.hosts.Set(n.hostsTable, n.directory)
	stopControl, err := n.serveControl(root)
	if err != nil {
		return err
	}
	defer stopControl()
	watchdog.Start(ctx, func() { n.checkAlive(ctx) })

	if err := n.enrol(ctx, root, id); err != nil || ctx.Err() != nil {
		return err
	}
	var loops sync.WaitGroup
	loops.Go(func() { n.runner.Run(ctx) })
	connected, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	loops.Go(func() { n.keepUplink(connected) })
	loops.Go(func() {
		defer hangUp()
		<-ctx.Done()
		n.announceReboot(connected)
	})
	main.run(ctx)
	loops.Wait()
	n.detached.Wait()
	main.stopped()
	return nil
}

func (n *node) load(m *memory) error {
	return errors.Join(n.dir.Load(assignmentFile, &n.assigned), n.dir.Load(directoryFile, &n.directory), n.dir.Load(keyringFile, &n.keyring),
		n.dir.Load(hostsFile, &n.hostsTable), n.dir.Load(reachedFile, &n.reached), n.dir.Load(memoryFile, m))
}

// heard takes a change from gossip. What a peer says is at most a hint.
func (n *node) heard(member wire.Member) {
	n.send.Ring()
	if summary, err := wire.ParseSummary(member.Summary); err == nil && member.Alive && summary.Serving {
		n.runner.Hint()
	}
}

func (n *node) locked(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

// saveOrLog stores a value that the node can go on without: one with a full disk should still be heard.
func (n *node) saveOrLog(file, what string, v any) {
	if err := n.dir.Save(file, v); err != nil {
		slog.Error("cannot record "+what, "error", err)
	}
}
