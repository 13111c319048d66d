package step

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/wire"
)

// Status is how far the bring-up has come, for the input last given to Update.
type Status struct {
	State wire.NodeState
	Steps []wire.StepReport
	Units []wire.UnitReport
	Drift *wire.Drift
	// AllDone means that no step has work left. A unit may still have failed.
	AllDone bool
}

// Reached reports whether the role has this step, and all before it are done.
func (s Status) Reached(name string) bool {
	at := slices.IndexFunc(s.Steps, func(step wire.StepReport) bool { return step.Name == name || step.State != wire.StepDone })
	return at >= 0 && s.Steps[at].Name == name
}

// Status returns a copy.
func (r *Runner) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	var s Status
	finished, failed := r.input.Assignment != nil, false
	for _, e := range r.entries {
		switch {
		case e.done():
			s.Steps = append(s.Steps, e.record.Report)
			for _, unit := range e.units {
				unit.Step = e.Name
				s.Units = append(s.Units, unit)
			}
			s.Drift = cmp.Or(e.drift, s.Drift)
			finished = finished && (e.Watch == nil || e.watched)
		case e.hash != "":
			s.Steps = append(s.Steps, e.attempt)
			finished, failed = false, failed || e.attempt.State == wire.StepFailed
		}
	}
	s.AllDone = r.input.Assignment != nil && r.next() == nil
	// While a step is at work, a failed unit may be just what it is about to mend.
	if failed || (finished && unitFailed(s.Units)) {
		s.State = wire.Failed
	} else if wait, pending := unitPending(s.Units); finished && pending {
		s.Steps = append(s.Steps, wait)
	} else if finished {
		s.State = wire.Ready
	}
	return s
}

// unitPending shows a unit that is between two runs as a step that the node waits for.
func unitPending(units []wire.UnitReport) (wait wire.StepReport, pending bool) {
	at := slices.IndexFunc(units, func(u wire.UnitReport) bool { return u.Pending })
	if at < 0 {
		return wait, false
	}
	message := "waiting for " + units[at].Name + ", which is " + units[at].State
	return wire.StepReport{Name: "systemd", State: wire.StepWaiting, Message: message}, true
}

func unitFailed(units []wire.UnitReport) bool {
	return slices.ContainsFunc(units, func(u wire.UnitReport) bool { return u.Failed })
}
