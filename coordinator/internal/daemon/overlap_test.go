package daemon

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/manager/port"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

func TestARestoredDaemonLetsNodesInOnAFullDisk(t *testing.T) {
	r := newRig(t, workers(1))
	file := r.backUp()
	r.do(r.file(workers(2)))
	r.run()
	r.disk = func(db *store.Store) state.Store { return &failingDisk{Store: db, left: 1, lasting: true} }
	r.restoreFrom(file)
	r.agent("w0", r.cloud.servers["w0"])
	if n, _, err := r.node("w1"); err != nil || !n.Found {
		t.Errorf("the server that is newer than the backup is not found: %v", err)
	}
}

func TestADaemonThatIsStoppingBeginsNoTurn(t *testing.T) {
	r := newRig(t, workers(1))
	r.do(replace("w0"))
	_, _ = r.Rollouts.Ensure(impatient())
	r.Rollouts.Wait()
	if n, _, _ := r.node("w0"); n.Turn.Open() {
		t.Errorf("its turn is %+v", n.Turn)
	}
}

// overtaken is a cloud in which something else happens while a server is being made.
type overtaken struct {
	*memoryCloud
	meanwhile func(ctx context.Context, create func()) error
}

type overtakenSurvey struct {
	provider.Survey
	cloud *overtaken
}

func (c *overtaken) Survey(ctx context.Context, target provider.Cluster) (provider.Survey, error) {
	s, err := c.memoryCloud.Survey(ctx, target)
	return overtakenSurvey{s, c}, err
}

func (s overtakenSurvey) Do(ctx context.Context, task plan.Task, boot provider.BootFunc) (string, error) {
	if task.Kind != plan.Server || task.Action != plan.Create {
		return s.Survey.Do(ctx, task, boot)
	}
	start, err := boot(task.Node)
	if err != nil {
		return "", err
	}
	return "", s.cloud.meanwhile(ctx, func() {
		_, _ = s.Survey.Do(ctx, task, func(string) (provider.Boot, error) { return start, nil })
	})
}

func TestACancelledCreateThatLandsStaysInTheRoster(t *testing.T) {
	r := newRig(t, workers(1))
	var land func()
	r.provider = &overtaken{r.cloud, func(ctx context.Context, create func()) error {
		land = create
		smaller, err := r.Planner.Plan(t.Context(), r.file(workers(1)))
		if err == nil {
			_, err = r.Planner.Approve(smaller.ID, client.Approval{AllowDelete: true}, "test")
		}
		if err != nil {
			t.Error(err)
		}
		return ctx.Err()
	}}
	r.do(r.file(workers(2)))
	land()
	r.runCloud()
	if n, _, err := r.node("w1"); err != nil || n.Server.ServerID == "" {
		t.Errorf("w1 has a server that the roster does not know of: %v", err)
	}
}

// slowGate has a Listen for a spec of one node wait, and tells of each as it ends.
type slowGate struct {
	port.Gate
	first, release chan struct{}
	listened       chan int
}

func (g slowGate) Listen(spec *cluster.Spec) (string, error) {
	select {
	case g.first <- struct{}{}:
	default:
	}
	if spec.Roles[0].Count == 1 {
		<-g.release
	}
	g.listened <- spec.Roles[0].Count
	return "", nil
}

func TestThePortEndsUpOpenForTheLatestSpec(t *testing.T) {
	r := newRig(t, workers(1))
	gate := slowGate{r.port.Gate, make(chan struct{}, 1), make(chan struct{}), make(chan int, 3)}
	r.port.Gate = gate
	p := r.plan(r.file(workers(2)))
	go func() { _ = r.port.Open() }()
	<-gate.first
	time.AfterFunc(200*time.Millisecond, func() { close(gate.release) })
	must(t, r.approve(p))
	if specs := []int{<-gate.listened, <-gate.listened, <-gate.listened}; slices.Index(specs, 1) == 2 {
		t.Errorf("it last listened for the earlier spec: %v", specs)
	}
}
