package workload

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

func TestOnlyAPlainFileOfTheRightSizeIsPublished(t *testing.T) {
	h := hosttest.New(t)
	h.Put("/etc/ca", "text")
	h.Put("/etc/empty", "")
	h.Put("/etc/large", strings.Repeat("x", wire.MaxPublished+1))
	h.Link("/etc/own-link", "/etc/ca")
	if err := syscall.Mkfifo(filepath.Join(h.Root(), "etc/pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	cases := map[string]string{
		"/etc/ca": "text", "/etc/own-link": "text", "/etc/none": "does not exist", "/etc/empty": "is empty",
		"/etc/large": "larger than 64 KiB", "/etc/pipe": "not a regular file", "/etc": "not a regular file",
	}
	h.Link("/srv", "/etc")
	if os.Lchown(filepath.Join(h.Root(), "srv"), os.Geteuid()+1, -1) == nil { // only root can give it away
		cases["/srv/ca"] = "behind the link /srv"
	}
	for name, want := range cases {
		contents, err := read(h, name)
		if err != nil {
			contents = []byte(err.Error())
		}
		if !strings.Contains(string(contents), want) {
			t.Errorf("%s: got %q, want %q", name, contents, want)
		}
	}
}

// waiting ends the step as soon as it has to wait.
type waiting struct {
	*steptest.Job
	cancel context.CancelFunc
}

func (w waiting) Waiting(string, ...any) { w.cancel() }

func TestAPermitIsGoodForOneAttempt(t *testing.T) {
	h, job := hosttest.New(t), &steptest.Job{}
	in := step.Input{Host: h, Assignment: &wire.Assignment{Workload: &wire.Workload{Setup: setting.Setup{First: setting.Hook{Command: "x"}}}}}
	in.Assignment.Prepare.StepTimeout = setting.Duration(time.Minute)
	// try runs the step with a permit, and checks how often the script ran, and what the node then remembers.
	try := func(permit uint64, script func(kill func()) error, wantRuns int, want wire.Outcome) {
		t.Helper()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var state wire.Setup
		runs := 0
		h.Programs["sh"] = func(context.Context, host.Command) error {
			runs++
			if err := job.Recall(&state); err != nil || state.Outcome != wire.Underway {
				t.Errorf("the script runs while the node remembers %+v, %v", state, err)
			}
			return script(cancel)
		}
		job.SetDirectory(&wire.Directory{Permit: wire.Permit{Part: wire.SetupFirst, ID: permit}})
		failure := runSetup(ctx, in, waiting{job, cancel})
		if err := job.Recall(&state); err != nil || runs != wantRuns || state.Outcome != want || (failure == nil) != (want == wire.Succeeded) {
			t.Fatalf("permit %d: %d runs, %+v, %v, %v", permit, runs, state, failure, err)
		}
	}
	succeeds := func(func()) error { return nil }
	try(1, func(func()) error { return hosttest.Prints("", 1)(t.Context(), host.Command{Stdout: io.Discard}) }, 1, wire.Faulted)
	try(1, succeeds, 0, wire.Faulted)
	try(2, func(kill func()) error {
		kill()
		return context.Canceled
	}, 1, wire.CutShort)
	try(2, succeeds, 0, wire.CutShort)
	try(5, func(func()) error { return errors.New("signal: killed") }, 1, wire.CutShort)
	try(3, succeeds, 1, wire.Succeeded)
	try(4, succeeds, 0, wire.Succeeded)
}

func TestAScriptThatIsAddedRunsWhereNoneHas(t *testing.T) {
	h, job := hosttest.New(t, "sh"), &steptest.Job{}
	job.SetDirectory(&wire.Directory{Permit: wire.Permit{Part: wire.SetupOthers}})
	in := step.Input{Host: h, Assignment: &wire.Assignment{Workload: &wire.Workload{Setup: setting.Setup{First: setting.Hook{Command: "x"}}}}}
	in.Assignment.Prepare.StepTimeout = setting.Duration(time.Minute)
	for _, others := range []string{"", "y"} {
		in.Assignment.Workload.Setup.Others.Command = others
		if err := runSetup(t.Context(), in, job); err != nil || h.Called("sh") != (others != "") {
			t.Errorf("with others %q: ran %t, %v", others, h.Called("sh"), err)
		}
	}
}
