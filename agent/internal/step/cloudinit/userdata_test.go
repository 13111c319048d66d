package cloudinit

import (
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

const (
	cleanBoot  = `{"v1": {"datasource": "x", "stage": null, "init": {"errors": []}, "modules-final": {"errors": []}}}`
	failedBoot = `{"v1": {"datasource": "x", "stage": null, "init": {"errors": []}, "modules-final": {"errors": ["script a"]}}}`
)

func afterCloudInit(t *testing.T, status string) *hosttest.Host {
	h := hosttest.New(t)
	h.Put(cloudInitStarted, status)
	h.Put(lastBootStatus, status)
	h.Put(cloudInitFinished, "{}")
	return h
}

func TestUserDataWaitsForCloudInit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, job, ended := hosttest.New(t), new(steptest.Job), make(chan error, 1)
		h.Put(cloudInitStarted, cleanBoot)
		h.Put(lastBootStatus, cleanBoot)
		go func() { ended <- UserData().Run(t.Context(), input(h, setting.Steps{}), job) }()
		time.Sleep(time.Minute)
		if len(ended) > 0 || !strings.Contains(job.WaitingFor(), "cloud-init") {
			t.Fatalf("the step does not wait, and says %q", job.WaitingFor())
		}
		h.Put(cloudInitFinished, "{}")
		if err := <-ended; err != nil || job.Noted() != "" {
			t.Errorf("error %v, note %q", err, job.Noted())
		}
	})
}

func TestWhereCloudInitsFailuresAreFound(t *testing.T) {
	for path, c := range map[string]struct{ contents, want string }{
		lastBootStatus:  {failedBoot, "cloud-init failed: script a. "},
		firstBootStatus: {`{"v1": {"init": {"errors": ["a", "b"]}}}`, "cloud-init failed: a; b. "},
		partFailures:    {"a hook\nan include\n", "cloud-init failed: a hook; an include. "},
	} {
		// The second stands for a node whose user-data switched cloud-init off, and rebooted.
		for _, h := range []*hosttest.Host{afterCloudInit(t, cleanBoot), hosttest.New(t)} {
			h.Put(path, c.contents)
			h.Put(cloudInitOutput, "what it printed\n")
			var job steptest.Job
			err := UserData().Run(t.Context(), input(h, setting.Steps{}), &job)
			if err == nil || !strings.HasPrefix(err.Error(), c.want) || job.Log() != "what it printed\n" {
				t.Errorf("%s: error %v, log %q", path, err, job.Log())
			}
		}
	}
}

func TestAFailedCommandsArgumentsAreNotShown(t *testing.T) {
	const quoted = `Unexpected error while running command.\\nCommand: ['useradd', '--password', 's3cret']\\nExit code: 4\\nStderr: taken`
	h := afterCloudInit(t, strings.Replace(failedBoot, "script a", quoted, 1))
	err := UserData().Run(t.Context(), input(h, setting.Steps{}), new(steptest.Job))
	if err == nil || !strings.HasPrefix(err.Error(), `cloud-init failed: Exit code: 4\nStderr: taken. `) {
		t.Errorf("error %v", err)
	}
}

func TestOnlyARetryClearsCloudInitsFailure(t *testing.T) {
	h, job := afterCloudInit(t, failedBoot), new(steptest.Job)
	for _, turn := range []struct {
		what, status string
		retries      int
		fails        bool
	}{
		{"a retry that came before the failure", failedBoot, 1, true},
		{"a restart of the agent", failedBoot, 1, true},
		{"a reboot", cleanBoot, 1, true},
		{"a retry, with a new failure", strings.Replace(failedBoot, "script a", "script b", 1), 2, true},
		{"a retry", cleanBoot, 3, false},
	} {
		h.Put(lastBootStatus, turn.status)
		in := input(h, setting.Steps{})
		in.Assignment.Retries = turn.retries
		if err := UserData().Run(t.Context(), in, job); (err != nil) != turn.fails {
			t.Fatalf("after %s: error %v", turn.what, err)
		}
	}
	if want := "muster retry accepted what failed in cloud-init: script a; script b"; job.Noted() != want {
		t.Errorf("the note is %q, want %q", job.Noted(), want)
	}
}

func input(h host.Host, s setting.Steps) step.Input {
	return step.Input{Host: h, Identity: wire.Identity{Node: "n"},
		Assignment: &wire.Assignment{Role: "Compute", Domain: "test", Steps: s, Prepare: setting.Prepare{StepTimeout: setting.Duration(time.Minute)},
			Networks: []wire.Network{{Name: "ctlplane", CIDR: netip.MustParsePrefix("fd00::/64")}}},
		Directory: &wire.Directory{Addresses: map[string]netip.Addr{"ctlplane": netip.MustParseAddr("fd00::7")}}}
}
