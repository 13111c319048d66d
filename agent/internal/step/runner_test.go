package step

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

type disk struct{ sync.Map }

func (d *disk) Save(name string, v any) error {
	data, err := json.Marshal(v)
	d.Store(name, data)
	return err
}

func (d *disk) Load(name string, v any) error {
	if data, ok := d.Map.Load(name); ok {
		return json.Unmarshal(data.([]byte), v)
	}
	return nil
}

// bench runs two steps, "first" and "second". Their needs are the assignment's Cluster and Role.
type bench struct {
	*testing.T
	disk   disk
	runner *Runner
	kill   func()
	// undo is the first step's, and undoEarlier the second's. Either may be nil.
	undo, undoEarlier func(context.Context, Input, Job) error

	mu   sync.Mutex
	runs []string
	does map[string]func(context.Context, Job) error
	// report is the second step's watch's, while that runs.
	report func([]wire.UnitReport)
}

func test(t *testing.T, body func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, does: map[string]func(context.Context, Job) error{}}
		b.start()
		defer func() { b.kill() }()
		body(b)
	})
}

func (b *bench) step(name string, needs func(*wire.Assignment) string) Step {
	return Step{Name: name,
		Needs: func(in Input) any {
			if needs(in.Assignment) == "" {
				return nil
			}
			return []any{needs(in.Assignment), in.Units}
		},
		Run: func(ctx context.Context, in Input, job Job) error {
			return b.run(ctx, job, name, needs(in.Assignment))
		}}
}

func (b *bench) run(ctx context.Context, job Job, name, needs string) error {
	b.mu.Lock()
	b.runs = append(b.runs, name+"="+needs)
	do := b.does[name]
	b.mu.Unlock()
	if do == nil {
		return nil
	}
	return do(ctx, job)
}

func (b *bench) start() {
	second := b.step("second", func(a *wire.Assignment) string { return a.Role })
	second.Watch = func(ctx context.Context, _ Input, report func([]wire.UnitReport)) {
		b.mu.Lock()
		b.report = report
		b.mu.Unlock()
		report(nil)
		<-ctx.Done()
	}
	first := b.step("first", func(a *wire.Assignment) string { return a.Cluster })
	first.Undo = b.undo
	second.Undo, second.UndoesEarlier = b.undoEarlier, true
	runner, err := NewRunner(&b.disk, []Step{first, second}, func() {})
	if err != nil {
		b.Fatal(err)
	}
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() { runner.Run(ctx) })
	b.runner, b.kill = runner, func() { cancel(); running.Wait() }
}

func (b *bench) restart() { b.kill(); b.start() }

func (b *bench) set(name string, do func(context.Context, Job) error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.does[name] = do
}

func (b *bench) assign(first, second string, retries int) {
	b.runner.Update(Input{Assignment: &wire.Assignment{Cluster: first, Role: second, Retries: retries,
		Prepare: setting.Prepare{StepTimeout: setting.Duration(time.Minute)}}})
}

// expect checks the state, and the runs since the last check, once everything is at rest.
func (b *bench) expect(state wire.NodeState, runs string) Status {
	b.Helper()
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	status := b.runner.Status()
	if got := strings.Join(b.runs, " "); got != runs || status.State != state {
		b.Fatalf("ran %q and is %s, want %q and %s: %+v", got, status.State, runs, state, status.Steps)
	}
	b.runs = nil
	return status
}

func hang(ctx context.Context, _ Job) error {
	<-ctx.Done()
	return ctx.Err()
}

func waitFor(arrived <-chan struct{}) func(context.Context, Job) error {
	return func(ctx context.Context, job Job) error {
		job.Waiting("waiting for the endpoint")
		select {
		case <-arrived:
			job.Working()
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestStepsRunOnceForTheirNeeds(t *testing.T) {
	test(t, func(b *bench) {
		b.expect(wire.Configuring, "")
		b.assign("", "x", 0)
		b.expect(wire.Ready, "second=x")
		b.assign("a", "x", 0)
		b.expect(wire.Ready, "first=a")
		b.restart()
		b.assign("a", "x", 1)
		b.expect(wire.Ready, "")
	})
}

func TestUnitsReachLaterSteps(t *testing.T) {
	test(t, func(b *bench) {
		b.assign("a", "x", 0)
		b.expect(wire.Ready, "first=a second=x")
		b.set("first", func(_ context.Context, job Job) error { job.SetUnits([]Unit{{Name: "u"}}); return nil })
		b.assign("b", "x", 0)
		b.expect(wire.Ready, "first=b second=x")
		b.restart()
		b.assign("b", "x", 0)
		b.expect(wire.Ready, "")
	})
}

func TestHalfDoneWorkIsNotTakenForDone(t *testing.T) {
	test(t, func(b *bench) {
		b.assign("a", "", 0)
		b.expect(wire.Ready, "first=a")
		b.set("first", hang)
		b.assign("b", "", 0)
		b.expect(wire.Configuring, "first=b")
		b.restart()
		b.set("first", nil)
		b.assign("a", "", 0)
		b.expect(wire.Ready, "first=a")
	})
}

func TestFailedStepHoldsTheRestUntilARetry(t *testing.T) {
	test(t, func(b *bench) {
		b.set("first", func(_ context.Context, job Job) error {
			fmt.Fprintln(job, "E: no such package")
			return errors.New("apt failed")
		})
		b.assign("a", "x", 0)
		if step := b.expect(wire.Failed, "first=a").Steps[0]; step.Message != "apt failed" || fmt.Sprint(step.Log) != "[E: no such package]" {
			b.Errorf("got %+v", step)
		}
		b.set("first", nil)
		b.assign("a", "y", 0)
		time.Sleep(time.Hour)
		b.expect(wire.Failed, "")
		b.assign("a", "y", 1)
		b.expect(wire.Ready, "first=a second=y")
	})
}

func TestWorkIsCancelledAtItsDeadlineOrForNewNeeds(t *testing.T) {
	test(t, func(b *bench) {
		b.set("first", hang)
		b.assign("a", "", 0)
		time.Sleep(59 * time.Second)
		b.assign("b", "", 0)
		time.Sleep(59 * time.Second)
		b.expect(wire.Configuring, "first=a first=b")
		time.Sleep(time.Second)
		if step := b.expect(wire.Failed, "").Steps[0]; step.Message != "did not finish within 1m0s" {
			b.Errorf("got %+v", step)
		}
	})
}

func TestWaitOutlastsItsDeadlineAndMakesWay(t *testing.T) {
	test(t, func(b *bench) {
		arrived := make(chan struct{})
		b.set("second", waitFor(arrived))
		b.assign("a", "x", 0)
		time.Sleep(40 * time.Second)
		b.assign("b", "x", 0)
		b.expect(wire.Configuring, "first=a second=x first=b second=x")
		time.Sleep(20 * time.Second) // making way did not put the deadline off
		if step := b.expect(wire.Failed, "").Steps[1]; !strings.Contains(step.Message, "still trying: waiting for the endpoint") {
			b.Errorf("got %+v", step)
		}
		b.assign("c", "x", 0)
		b.expect(wire.Failed, "first=c second=x")
		b.assign("c", "x", 1) // the same needs, in a new assignment
		b.expect(wire.Configuring, "second=x")
		time.Sleep(time.Hour)
		b.expect(wire.Failed, "")
		close(arrived)
		b.expect(wire.Ready, "")
	})
}

func TestWorkDoesNotMakeWay(t *testing.T) {
	test(t, func(b *bench) {
		b.set("second", func(context.Context, Job) error { time.Sleep(time.Second); return nil })
		b.assign("a", "x", 0)
		b.expect(wire.Configuring, "first=a second=x")
		b.assign("b", "x", 0)
		b.expect(wire.Configuring, "")
		time.Sleep(time.Second)
		b.expect(wire.Ready, "first=b")
	})
}

func TestFailedUnitFailsTheNodeUntilItRecovers(t *testing.T) {
	test(t, func(b *bench) {
		b.assign("", "x", 0)
		b.expect(wire.Ready, "second=x")
		b.report([]wire.UnitReport{{Name: "u", Failed: true}})
		b.expect(wire.Failed, "")
		b.report([]wire.UnitReport{{Name: "u"}})
		b.expect(wire.Ready, "")
		b.report([]wire.UnitReport{{Name: "u", Failed: true}})
		b.assign("", "x", 1)
		b.expect(wire.Ready, "second=x")
	})
}

func TestAStepMayAskToRunAgainWithAnyChange(t *testing.T) {
	test(t, func(b *bench) {
		b.runner.entries[0].RetryOnChange = true
		b.set("first", func(context.Context, Job) error { return errors.New("its file is wrong") })
		b.assign("a", "x", 0)
		b.expect(wire.Failed, "first=a")
		b.set("first", nil)
		b.assign("a", "y", 0)
		b.expect(wire.Ready, "first=a second=y")
	})
}
