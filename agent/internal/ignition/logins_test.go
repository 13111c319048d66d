package ignition_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/internal/wire"
)

const (
	coreKeys     = "/home/core/.ssh/authorized_keys"
	coreFragment = coreKeys + ".d/ignition"
	otherKeys    = "theirs\n# BEGIN muster: other keys\nother\n# END muster\n"
)

var emptyConfig = spec3(`"passwd": {}`)

func runStep(ctx context.Context, h host.Host, config string) error {
	in := step.Input{Host: h, Profile: openshift.Profile(&wire.Assignment{}), Assignment: &wire.Assignment{Ignition: &wire.Ignition{Config: []byte(config)}}}
	return ignition.Step().Run(ctx, in, &steptest.Job{})
}

func undoStep(ctx context.Context, h host.Host, job step.Job) error {
	return ignition.Step().Undo(ctx, step.Input{Host: h, Profile: openshift.Profile(&wire.Assignment{}), Assignment: &wire.Assignment{}}, job)
}

func TestADroppedUserLosesItsKeysWhereverAChangeIsKilled(t *testing.T) {
	useMemory(t)
	// The run that gives the keys is killed, and then the one that takes them.
	for n, finished := 0, false; !finished; n++ {
		m := newMachine(t, map[string]string{coreKeys: otherKeys})
		finished = killedAt(t, n, func(ctx context.Context) { _ = runStep(ctx, m, withKeys(`"one"`)) })
		finished = killedAt(t, n, func(ctx context.Context) { _ = runStep(ctx, m, emptyConfig) }) && finished
		must(t, runStep(t.Context(), m, emptyConfig))
		expect(t, m.Root(), map[string]string{coreKeys: "0600 " + otherKeys, coreFragment: ""})
	}
}

func TestKeysThatAnEarlierAgentGaveAreWithdrawn(t *testing.T) {
	m := newMachine(t, map[string]string{coreKeys: otherKeys})
	must(t, runStep(t.Context(), m, withKeys(`"one"`)))
	dropFromRecord(t, m.Root(), "ignition.json", "logins")
	must(t, runStep(t.Context(), m, emptyConfig))
	expect(t, m.Root(), map[string]string{coreKeys: "0600 " + otherKeys, coreFragment: ""})
}

func TestTheFragmentGoesEvenIfTheBlockHasGone(t *testing.T) {
	m := newMachine(t, map[string]string{})
	must(t, runStep(t.Context(), m, withKeys(`"one"`)))
	fill(t, m.Root(), map[string]string{coreKeys: "theirs"})
	must(t, runStep(t.Context(), m, emptyConfig))
	expect(t, m.Root(), map[string]string{coreKeys: "0600 theirs", coreFragment: ""})
}

func TestWithdrawnKeysDoNotComeBackWithAReplacedFile(t *testing.T) {
	m := newMachine(t, map[string]string{coreKeys: otherKeys})
	for _, config := range []string{withKeys(`"one"`), configOf([]string{fileEntry(coreKeys, "whole", overwrite)}, nil, nil), emptyConfig} {
		must(t, runStep(t.Context(), m, config))
	}
	expect(t, m.Root(), map[string]string{coreKeys: "0600 " + otherKeys, coreFragment: ""})
}

func TestABlockWithoutItsEndDoesNotSwallowTheNext(t *testing.T) {
	m := newMachine(t, map[string]string{coreKeys: "# BEGIN muster: keys from the Ignition config\none\n" + otherKeys})
	if err := runStep(t.Context(), m, withKeys(`"two"`)); err == nil || !strings.Contains(err.Error(), "has lost the line") {
		t.Errorf("error = %v, want the lost line named", err)
	}
}

func TestOnlyAPasswordThatAConfigGaveIsRemoved(t *testing.T) {
	config := func(hash string) string {
		return spec3(`"passwd": {"users": [{"name": "core", "passwordHash": "` + hash + `"}], "groups": [{"name": "ops", "passwordHash": "` + hash + `"}]}`)
	}
	hashes := func(hash string) map[string]string {
		return map[string]string{"/etc/group": "ops:x:7:\n", "/etc/shadow": "core:" + hash + ":1\n", "/etc/gshadow": "ops:" + hash + "::\n"}
	}
	removed := []string{"remove the password of group ops", "remove the password of user core"}
	for _, c := range []struct {
		given, now, next string
		want             []string
	}{
		{"$6$a", "$6$a", emptyConfig, removed},
		{"$6$a", "$6$a", spec3(`"passwd": {"users": [{"name": "core"}], "groups": [{"name": "ops"}]}`), removed},
		{"$6$a", "$6$a", config("$6$a"), nil},
		{"$6$a", "$6$theirs", emptyConfig, nil},
		{"!", "!", emptyConfig, nil},
	} {
		m := newMachine(t, hashes(c.given))
		must(t, runStep(t.Context(), m, config(c.given)))
		fill(t, m.Root(), hashes(c.now))
		result, err := applyOn(t.Context(), c.next, ignition.Options{Host: m, Hold: true, DryRun: true})
		must(t, err)
		if !slices.Equal(result.Changes, c.want) {
			t.Errorf("with %s given and %s there, %s would %q, want %q", c.given, c.now, c.next, result.Changes, c.want)
		}
	}
}

func appending(pieces ...string) string {
	for i, piece := range pieces {
		pieces[i] = source(piece)
	}
	return configOf([]string{`{"path": "/etc/rules", "append": [` + strings.Join(pieces, ",") + `]}`}, nil, nil)
}

func TestADroppedPieceIsCutOnceWhereverItIsKilled(t *testing.T) {
	useMemory(t)
	for n, finished := 0, false; !finished; n++ {
		h := host.NewProcess(newRoot(t, map[string]string{"/etc/rules": "ann\n"}), nil)
		must(t, runStep(t.Context(), h, appending("ann\n", "bob\n")))
		fill(t, h.Root(), map[string]string{"/etc/rules": "ann\nann\nbob\njoann\n"})
		finished = killedAt(t, n, func(ctx context.Context) { _ = runStep(ctx, h, appending("bob\n", "cy\n")) })
		must(t, runStep(t.Context(), h, appending("bob\n", "cy\n")))
		expect(t, h.Root(), map[string]string{"/etc/rules": "0600 ann\nbob\njoann\ncy\n"})
		must(t, runStep(t.Context(), h, emptyConfig))
		expect(t, h.Root(), map[string]string{"/etc/rules": "0600 ann\njoann\n"})
	}
}

func TestOthersLinesAreNotCut(t *testing.T) {
	for now, want := range map[string]string{"stockann": "stock", "stock\njoann": "stock\njoann", "ann\nannie\n": "\nannie\n"} {
		h := host.NewProcess(newRoot(t, map[string]string{"/etc/rules": "stock"}), nil)
		must(t, runStep(t.Context(), h, appending("ann")))
		fill(t, h.Root(), map[string]string{"/etc/rules": now})
		must(t, runStep(t.Context(), h, emptyConfig))
		expect(t, h.Root(), map[string]string{"/etc/rules": "0600 " + want})
	}
}

func TestARoleWithoutAConfigEndsAsTheImageWas(t *testing.T) {
	if testing.Short() {
		t.Skip("applies a large config again for each write")
	}
	useMemory(t)
	for n, finished := 0, false; !finished; n += 3 {
		h := host.NewProcess(newRoot(t, image), nil)
		before := contentsOf(t, h.Root())
		must(t, runStep(t.Context(), h, oldConfig))
		finished = killedAt(t, n, func(ctx context.Context) { _ = undoStep(ctx, h, &steptest.Job{}) })
		must(t, undoStep(t.Context(), h, &steptest.Job{}))
		if diff := cmp.Diff(before, contentsOf(t, h.Root())); diff != "" {
			t.Fatalf("killed at write %d and resumed: %s", n, diff)
		}
		expect(t, h.Root(), map[string]string{"/var/lib/muster-agent/ignition-held.json": ""})
	}
}

func TestAnotherServersConfigIsNotUndone(t *testing.T) {
	h := host.NewProcess(t.TempDir(), nil)
	// It followed one of muster's, so the ledger has its paths.
	hold(t.Context(), t, h, appAsFile)
	job := &steptest.Job{}
	must(t, job.Remember(map[string]int{"version": 1}))
	must(t, undoStep(t.Context(), h, job))
	expect(t, h.Root(), map[string]string{"/etc/app": "0644 file"})
}
