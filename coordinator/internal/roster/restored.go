package roster

import (
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/wire"
)

// Restored returns a backup's record as far as it can still be trusted.
func Restored(r Record, now time.Time) Record {
	r.Turn = rollout.Turn{OwesUndrain: r.Turn.OwesUndrain}
	r.CloudError = ""
	if r.Removed || r.Spent {
		return r
	}
	r.Found = r.Found && r.Settings == unknownSettings // or else it was only newer than an earlier backup
	r.Settings = unknownSettings
	r.Rebooted = time.Time{}
	r.Agent = nil
	r.Request = nil // it may have had its turn since
	// The token may have reached a server, and been spent, since.
	r.HadServer = !r.Adopted
	if r.TokenExpires.After(now) {
		r.TokenExpires = now
	}
	// A playbook that was under way may have succeeded since, and must not be run on an installed host.
	r.Pending = Newness{}
	return r
}

// Recognise takes in a server that was made after the backup. It reports false if the roster knows that generation, or a later one.
// A name that is new is listed from the next Want.
func (r *Roster) Recognise(id wire.Identity, server provider.Server, now time.Time) bool {
	n := r.entry(id.Node)
	if id.Generation < n.Generation || (id.Generation == n.Generation && !n.Removed) {
		return false
	}
	n.Generation = id.Generation
	n.Removed = false
	n.Settings = unknownSettings
	n.PerGeneration = PerGeneration{Recovery: Recovery{Found: true}, Enrolment: Enrolment{TokenExpires: now}}
	*n = Node{Record: n.Record, Wants: n.Wants, Contact: Contact{fromStore: true, LastAlive: now}}
	n.agent = nil
	n.Latest = n.ofRole.Of(n.Adopted)
	n.SetServer(server, now)
	return true
}
