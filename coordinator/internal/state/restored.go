package state

import (
	"errors"
	"fmt"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// A restored state may be behind the cloud and the nodes. Every manager has to allow for that, with what is in this file.

var (
	// ErrRestored refuses a change that would rest on a backup's spec.
	ErrRestored = api.WithKind(client.ErrRestored, errors.New("the state comes from a backup, whose spec may be out of date: "+
		"review muster plan -f FILE, and run muster apply first"))
	// ErrCloudUnread has a node try again: until the cloud has been read, a removed node looks like any other.
	ErrCloudUnread = errors.New("the cloud has not been read since the restore")
	// ErrStoreLost is wrapped in the error of CheckStoreKept.
	ErrStoreLost = api.WithKind(client.ErrStore, errors.New("the state directory's store has gone, and the daemon has begun an empty one"))
)

// RestoreAdvice says what to do about a store that is lost.
const RestoreAdvice = "with the daemon stopped, run muster restore BACKUP --replace-store; " +
	"with no backup, muster destroy -f FILE finds the earlier cluster's servers"

// CheckStoreKept fails from when a daemon starts in place of a lost store until a plan is approved.
func (v *View) CheckStoreKept() error {
	if v.Restore.Lost && v.Desired.Bundle == nil {
		return fmt.Errorf("%w: %s", ErrStoreLost, RestoreAdvice)
	}
	return nil
}

// AwaitsCloud reports whether the state is restored, and has yet to be matched with the cloud.
func (v *View) AwaitsCloud() bool { return v.Restore.Unconfirmed && !v.CloudRead }

// CheckWhole fails while a list of the restored spec's nodes may not be a list of the cluster's.
func (v *View) CheckWhole() error {
	if !v.Restore.Unconfirmed {
		return nil
	}
	if !v.CloudRead {
		return api.WithKind(client.ErrRestored, errors.New("the state comes from a backup, and the cloud has yet to be read: see muster doctor"))
	}
	var newer []string
	for _, n := range v.Roster.Nodes() {
		if n.Found && !n.Wanted() {
			newer = append(newer, n.Name)
		}
	}
	if len(newer) > 0 {
		err := fmt.Errorf("the state comes from a backup that lacks %s: run muster apply with the present file", text.List(newer, 8))
		return api.WithKind(client.ErrRestored, err)
	}
	return nil
}

// WentSinceBackup reports whether a restored spec has a node whose server has gone since.
func (v *View) WentSinceBackup(node cluster.Node) bool {
	return v.Restore.Unconfirmed && v.Roster.Node(node.Name) == nil && v.Roster.LastGeneration(node.Name) > 0
}

// StandingQuorums returns the names of those that still have a member.
func (v *View) StandingQuorums() map[string]bool {
	standing := map[string]bool{}
	for _, n := range v.Roster.Nodes() {
		if n.Traits().Quorum && n.MayBeEnrolled() {
			standing[n.QuorumName()] = true
		}
	}
	return standing
}

// VanishedMembers returns the quorum members of a restored spec whose servers have gone. Nobody knows whether they left first.
// It has none once the restore is confirmed, nor of a quorum that has gone with them.
func (v *View) VanishedMembers() map[string]bool {
	if !v.Restore.Unconfirmed {
		return nil
	}
	standing := v.StandingQuorums()
	vanished := map[string]bool{}
	for _, node := range v.Desired.Nodes() {
		if traits := node.Role.Traits(); traits.Quorum && standing[traits.QuorumName(node.Role.Name)] && v.WentSinceBackup(node) {
			vanished[node.Name] = true
		}
	}
	return vanished
}

// Differs reports whether a node whose settings are unknown has an assignment, and one of other settings than these.
func (l *Link) Differs(settings *desired.Template, index int) bool {
	if !l.Greeted() || !l.Node.SettingsUnknown() || l.AssignmentID == 0 {
		return false
	}
	particulars := l.Node.Particulars()
	particulars.Index = index
	particulars.Agent = l.Hello.Agent
	return !settings.Matches(l.AssignmentID, particulars)
}
