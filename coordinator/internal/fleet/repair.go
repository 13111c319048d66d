package fleet

import (
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/repair"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/pkg/client"
)

// RepairDue returns what repair would do now, going by the last survey of the cloud.
func (f *Fleet) RepairDue() repair.Decision {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.desired.Live() {
		return repair.Decision{}
	}
	settings := f.desired.Spec().Repair
	if !settings.Enabled && !settings.Masters {
		return repair.Decision{}
	}
	var nodes []repair.Node
	for _, n := range f.roster.Nodes() {
		if n.Wanted() && n.MayBeEnrolled() {
			nodes = append(nodes, repair.Node{Name: n.Name, Quorum: n.Kind == setting.Master, Connected: f.links[n.Name].punctual(),
				Spared: n.Kind == setting.Bootstrap || n.Adopted, RebootOnly: n.Kind == setting.Master && !n.Role.Hooks.Leave.IsSet(),
				Unheard: n.Unheard(), Silent: n.Silent, Rebooted: n.Rebooted,
				Confirmed: n.CalledDead || n.Server.State != provider.Active, HasServer: n.Server.ServerID != ""})
		}
	}
	due := repair.Decide(settings, nodes, time.Now())
	calm := f.rollout.State == client.RolloutIdle || (f.rollout.State == client.RolloutWaiting && len(f.rollout.Batch) == 0)
	switch {
	case due.Action == "":
	case f.restore.Unconfirmed:
		return repair.Decision{Refusal: ErrHeld.Error()}
	case f.work.Error != "":
		return repair.Decision{Refusal: "the last plan failed: run muster apply"}
	case f.work.Pending || !calm:
		return repair.Decision{Refusal: "a plan or a rollout is under way, paused or stopped"}
	}
	return due
}

// NoteReboot records a repair's reboot before it is asked for, and returns the node's server.
func (f *Fleet) NoteReboot(name string) (serverID string, err error) {
	_, err = f.edit(name, func(n *roster.Node) (string, error) {
		n.Rebooted, serverID = time.Now(), n.Server.ServerID
		return "", nil
	})
	return serverID, err
}
