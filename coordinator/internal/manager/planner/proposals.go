package planner

import (
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/pkg/client"
)

const (
	keptProposals = 8
	// keptBytes bounds the files that older proposals hold.
	keptBytes = 128 << 20
)

// proposal is a plan that has been shown, and can be approved.
type proposal struct {
	client.Plan
	request client.PlanRequest
	made    time.Time

	// current, work and restored are as the state was when the plan began. inUse means that the cluster had any resource or node.
	current         desired.State
	work            store.Work
	restored, inUse bool
	// idleRun is the last run at that time, or nil if that was still changing the cloud.
	idleRun *state.Run

	// next has the revision that it gets if approved.
	next      desired.State
	templates *desired.Templates
	view      apply.View
	orders    map[string]rollout.Order
	// taken has the adopted nodes whose servers become muster's.
	taken []string
}

// proposals are the latest plans.
type proposals struct {
	mu sync.Mutex
	// all has the newest first.
	all []*proposal
}

func (ps *proposals) add(p *proposal) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.all = slices.Insert(ps.all, 0, p)
	var files desired.Files
	for i, kept := range ps.all {
		files.Share(kept.next)
		size := 0
		for _, file := range files {
			size += len(file)
		}
		if i == keptProposals || (i > 0 && size > keptBytes) {
			ps.all = slices.Delete(ps.all, i, len(ps.all))
			return
		}
	}
}

// shareFiles returns next with no second copy of a file that the stored spec or a proposal holds.
func (ps *proposals) shareFiles(stored, next desired.State) desired.State {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	var files desired.Files
	files.Share(stored)
	for _, kept := range ps.all {
		files.Share(kept.next)
	}
	return files.Share(next)
}

func (ps *proposals) find(id string) *proposal {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if at := slices.IndexFunc(ps.all, func(p *proposal) bool { return p.ID == id }); at >= 0 {
		return ps.all[at]
	}
	return nil
}

// approved forgets a proposal. Of those that it has made stale, it keeps only enough to say so.
func (ps *proposals) approved(id string, revision int) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.all = slices.DeleteFunc(ps.all, func(p *proposal) bool { return p.ID == id })
	for i, p := range ps.all {
		if p.Revision < revision {
			ps.all[i] = &proposal{Plan: client.Plan{ID: p.ID, Revision: p.Revision}}
		}
	}
}
