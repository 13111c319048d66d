package daemon

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/setup"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// In a cluster with a service, the masters found it and publish a value. The workers wait for them, and list them in a file.
const (
	masterService = ", setup: {first: x, others: x}, publish: {token: /token}"
	workerService = `, after: [master], files: [{path: /masters, template: '{{ .Node.Name }} {{ published "master" "token" }} {{ names .Roles.master }}'}]`
	scriptTakes   = 4 * time.Second
)

// serviceModel is an agent's steps after, setup and publish.
type serviceModel struct {
	workload  *wire.Workload
	directory wire.Directory
	passed    bool
	setup     wire.Setup
	// published stays true when a restored coordinator lacks the values again, as the real step stays done.
	published bool
	// scriptEnds is when the script that runs will, or when one that has failed is tried again.
	scriptEnds time.Time
	// waitsIn is the step that is not done, or "".
	waitsIn   string
	file      string
	lastReady time.Time
}

// turnService is called while the agent runs.
func (a *agentModel) turnService() {
	s := &a.service
	switch {
	case s.workload == nil:
	case !a.passGate():
		s.waitsIn = wire.AfterStep
	case s.workload.Setup.IsSet() && !a.runSetup():
		s.waitsIn = wire.SetupStep
	case !s.published && len(s.directory.Unpublished) > 0:
		s.waitsIn = wire.PublishStep
	default:
		s.waitsIn, s.published = "", true
	}
}

func (a *agentModel) passGate() bool {
	s := &a.service
	if s.workload.Awaited != "" || (!s.passed && s.directory.Awaited != "") {
		return false
	}
	if len(s.workload.Files) > 0 {
		s.file = string(s.workload.Files[0].Contents)
		if !s.passed && a.w.mastersReady.Before(a.booted) {
			a.w.breach(keepsOrder, "%s begins, and the masters have not all been ready since it booted", a.id)
		} else if s.waitsIn == wire.AfterStep {
			a.w.cover(workerWaited)
		}
	}
	s.passed = true
	return true
}

// runSetup reports whether the server is set up.
func (a *agentModel) runSetup() bool {
	s, permit := &a.service, a.service.directory.Permit
	switch {
	case s.setup.Outcome == wire.Succeeded || time.Now().Before(s.scriptEnds):
	case s.setup.Outcome == wire.Underway && a.w.roll("script "+a.id.Node, 4) == 0:
		s.setup.Outcome, s.scriptEnds = wire.Faulted, time.Now().Add(scriptTakes)
	case s.setup.Outcome == wire.Underway:
		a.succeed()
		s.setup.Outcome = wire.Succeeded
	case !s.setup.Asks || permit.Part == "" || (permit.ID != 0 && permit.ID == s.setup.Permit):
		s.setup.Asks = true
	case permit.Part == wire.SetupNone:
		s.setup = wire.Setup{Part: s.setup.Part, Outcome: wire.Succeeded}
	default:
		a.w.note("%s runs setup.%s", a.id, permit.Part)
		s.setup, s.scriptEnds = wire.Setup{Part: permit.Part, Permit: permit.ID, Outcome: wire.Underway}, time.Now().Add(scriptTakes)
		if founded := a.w.founder != ""; founded == (permit.Part == wire.SetupFirst) {
			a.w.breach(foundsOnce, "%s runs setup.%s, and the service was founded by %q", a.id, permit.Part, a.w.founder)
		}
	}
	return s.setup.Outcome == wire.Succeeded
}

func (a *agentModel) succeed() {
	if a.service.setup.Part != wire.SetupFirst {
		return
	}
	if a.w.founder != "" {
		a.w.breach(foundsOnce, "setup.first succeeds on %s, after %s", a.id, a.w.founder)
	}
	a.w.note("%s founds the service", a.id)
	a.w.founder = a.id.String()
}

// cutScript is called while the agent is off or gone. A script that was running may have done its work, and nobody can tell.
func (a *agentModel) cutScript() {
	if a.service.setup.Outcome != wire.Underway {
		return
	}
	if a.w.roll("cut "+a.id.Node, 2) == 0 {
		a.succeed()
	}
	a.service.setup.Outcome = wire.CutShort
}

// reportService adds what the real agent would to a message, if that is news on this uplink.
func (a *agentModel) reportService(u *uplinkModel, up *wire.Up) {
	s := &a.service
	if s.workload == nil && !a.w.file.pooled && !a.w.file.operated {
		return
	}
	report := wire.Report{Levels: wire.Levels{Agent: wire.Level, Assignment: wire.Level}, Setup: s.setup, Boot: a.bootID(), Update: a.updater.Update}
	if s.waitsIn != "" {
		report.Steps = []wire.StepReport{{Name: s.waitsIn, State: wire.StepWaiting}}
	}
	if said := fmt.Sprint(report); said != u.reported {
		u.reported, up.Report = said, &report
		if s.setup.Outcome == wire.Succeeded {
			up.Offers = map[string][]byte{"token": []byte("joining")}
		}
	}
}

// watchMasters notes when the coordinator could last believe that every master was ready.
func (w *world) watchMasters() {
	recent := map[string]bool{}
	for _, a := range w.agents {
		if a.inService() {
			a.service.lastReady = time.Now()
		}
		recent[a.id.Node] = recent[a.id.Node] || time.Since(a.service.lastReady) < newsTakes
	}
	all := true
	w.locked(func() {
		for _, node := range w.decided.spec.Nodes() {
			all = all && (node.Role.Name != "master" || recent[node.Name])
		}
		all = all && w.decided.spec.Live()
	})
	if all {
		w.mastersReady = time.Now()
	}
}

// answerQuestion is an operator who looks, and tells the truth.
func (w *world) answerQuestion() {
	if !w.file.service || !slices.ContainsFunc(w.process.status().Nodes, func(n client.Node) bool { return strings.HasPrefix(n.Reason, setup.QuestionStart) }) {
		return
	}
	_, err := w.process.Workloads.Declare("master", w.founder != "")
	w.note("the operator says whether setup.first has succeeded: %t, %v", w.founder != "", err)
	if err == nil {
		w.cover(map[bool]situation{true: declaredDone, false: declaredUndone}[w.founder != ""])
	}
}

// staleFile names a worker whose file does not list the masters that there are, or returns "".
func (w *world) staleFile() string {
	var masters []string
	for _, n := range w.process.status().Nodes {
		if n.Role == "master" {
			masters = append(masters, n.Name)
		}
	}
	for _, a := range w.running() {
		if want := fmt.Sprint(a.id.Node, " joining ", masters); w.file.service && a.id.Node[0] == 'w' && a.service.file != want {
			return fmt.Sprintf("%s has the file %q, not %q", a.id, a.service.file, want)
		}
	}
	return ""
}

// addService aims faults at the time in which the service is founded, since that comes only once.
func (s *script) addService(r *rand.Rand) {
	s.file.service = true
	for range r.IntN(4) {
		e := briefEvent(r, 4*time.Second+within(r, 12*time.Second), reboot, reboot, replaceNode, removeNode, kill, killAtWrite, cutUplinks, isolate)
		if e.move != kill && e.move != killAtWrite {
			e.pick = 0 // the first node
		}
		s.life = append(s.life, e)
	}
}
