//go:build real

package realtest

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

const (
	unitDir = "/etc/systemd/system/"
	atBoot  = "\n[Install]\nWantedBy=multi-user.target\n"
)

// written writes a unit that the config does not enable, and enabledUnit one that it does.
func written(t *testing.T, name, text string) step.Unit {
	put(t, unitDir+name, text+"\n")
	return step.Unit{Name: name, Digest: text}
}

func enabledUnit(t *testing.T, name, text string) step.Unit {
	u := written(t, name, text)
	u.Enabled = new(true)
	return u
}

// failing returns a condition: that just these units are failed, for these reasons.
func failing(want map[string]wire.Inactivity) func([]wire.UnitReport) bool {
	return func(reports []wire.UnitReport) bool {
		got := map[string]wire.Inactivity{}
		for _, r := range reports {
			if r.Failed {
				got[r.Name] = r.Inactive
			}
		}
		return maps.Equal(got, want)
	}
}

func unitsNotRunning(t *testing.T) {
	const polite = "ExecStart=/bin/sh -c 'trap \"exit 0\" TERM; sleep infinity & wait'"
	stopped := []step.Unit{
		service(t, "halted.service", "", daemon),
		service(t, "polite.service", "", polite),
		service(t, "wrapper.service", "", "KillMode=mixed\n"+strings.Replace(polite, `"exit 0"`, `"exit 143"`, 1)),
		service(t, "remains.service", "", "Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true"),
		enabledUnit(t, "tick.timer", "[Timer]\nOnActiveSec=1h\nUnit=tock.service"+atBoot),
		enabledUnit(t, "look.path", "[Path]\nPathExists=/run/never\nUnit=tock.service"+atBoot),
		enabledUnit(t, "deaf.socket", "[Socket]\nListenStream=/run/deaf\nService=tock.service"+atBoot),
		enabledUnit(t, "srv-scratch.mount", "[Mount]\nWhat=tmpfs\nWhere=/srv/scratch\nType=tmpfs"+atBoot),
	}
	others := []step.Unit{
		written(t, "tock.service", "[Service]\n"+daemon),
		service(t, "shot.service", "", daemon),
		service(t, "quitter.service", "", "ExecStart=/bin/cat /run/quit"),
		// None of these needs to be running.
		service(t, "done.service", "", "Type=oneshot\nExecStart=/bin/true"),
		service(t, "unmet.service", "ConditionPathExists=/nowhere", daemon),
		service(t, "stamped.service", "ConditionPathExists=!/run/stamp", "ExecStart=/bin/touch /run/stamp"),
		service(t, "echo.service", "", daemon),
		enabledUnit(t, "echo.socket", "[Socket]\nListenStream=/run/echo"+atBoot),
		service(t, "chore.service", "", "ExecStart=/bin/true"),
		enabledUnit(t, "chore.timer", "[Timer]\nOnActiveSec=1h"+atBoot),
	}
	sh(t, "mkfifo /run/quit")
	in := runUnits(t, slices.Concat(stopped, others)...)
	watch := watchUnits(t, in)
	watch.until(t, "all is well", healthy)

	want := map[string]wire.Inactivity{"shot.service": wire.UnitExited, "quitter.service": wire.UnitExited}
	script := "systemctl kill shot; : >/run/quit; systemctl stop echo.service"
	for _, u := range stopped {
		want[u.Name], script = wire.UnitStopped, script+" "+u.Name
	}
	sh(t, script)
	watch.until(t, "each has its reason", failing(want))
	sh(t, "systemctl daemon-reload")
	watchUnits(t, in).until(t, "a new agent finds the same", failing(want))

	bootstrap := in
	bootstrap.Assignment = &wire.Assignment{Kind: setting.Bootstrap}
	bootstrap.Profile = openshift.Profile(bootstrap.Assignment)
	delete(want, "quitter.service")
	watchUnits(t, bootstrap).until(t, "a bootstrap node's script may finish", failing(want))

	runUnitsStep(t, in)
	watch.until(t, "a retry has started them", healthy)
}

func unitsLeftStopped(t *testing.T) {
	t.Cleanup(func() { must(t, os.Remove("/run/muster-units.stopped")) })
	byHand, byHook := service(t, "by-hand.service", "", daemon), service(t, "by-hook.service", "", daemon)
	once := service(t, "by-hand-once.service", "", daemon)
	once.Once = true
	in := runUnits(t, byHand, byHook, once)
	sh(t, "systemctl stop by-hand by-hand-once")
	over, end := context.WithCancel(t.Context())
	end()
	units.Step().Keep(over, in, nil, nil)
	sh(t, "systemctl stop by-hook")

	const states = "systemctl is-active by-hand by-hand-once by-hook | xargs"
	in.Units[0].Digest += "changed"
	runUnitsStep(t, in)
	expect(t, "under new settings", sh(t, states), "inactive inactive active")
	watchUnits(t, in).until(t, "they are still called stopped",
		failing(map[string]wire.Inactivity{byHand.Name: wire.UnitStopped, once.Name: wire.UnitStopped}))
	in.Assignment = &wire.Assignment{Retries: 1}
	runUnitsStep(t, in)
	expect(t, "after a retry", sh(t, states), "active active active")
}

func unitsRestarting(t *testing.T) {
	const gate = "=/bin/sh -c 'while [ -e /run/gate-%s ]; do sleep 0.1; done'\n"
	in := runUnits(t, service(t, "gated.service", "", "Restart=always\nRestartSec=1h\n"+
		"ExecStartPre"+strings.Replace(gate, "%s", "up", 1)+"ExecStop"+strings.Replace(gate, "%s", "down", 1)+daemon))
	watch := watchUnits(t, in)
	is := func(state string, pending bool) {
		t.Helper()
		watch.until(t, "it is "+state, func(r []wire.UnitReport) bool {
			return r[0].State == state && r[0].Pending == pending && !r[0].Failed
		})
	}
	is("active (running)", false)
	sh(t, "touch /run/gate-up /run/gate-down; systemctl restart --no-block gated")
	is("deactivating (stop)", true)
	sh(t, "rm /run/gate-down")
	is("activating (start-pre)", true)
	sh(t, "rm /run/gate-up")
	is("active (running)", false)
	sh(t, "systemctl kill gated")
	is("activating (auto-restart)", true)

	in.Assignment = &wire.Assignment{}
	in.Assignment.Prepare.StepTimeout = 1
	watchUnits(t, in).until(t, "it is failed past the deadline", func(r []wire.UnitReport) bool { return r[0].Failed })
}

func unitsPulledIn(t *testing.T) {
	const plain = "[Service]\n" + daemon
	// The image's units: one is enabled and not running, which is not the config's doing.
	for _, name := range []string{"by-dropin", "by-generator", "by-also", "shunned", "bystander"} {
		put(t, "/usr/lib/systemd/system/"+name+".service", plain+atBoot)
	}
	sh(t, "systemctl enable bystander")
	all := []step.Unit{
		written(t, "by-link.service", plain), written(t, "spare.service", plain),
		enabledUnit(t, "with-also.service", plain+atBoot+"Also=by-also.service"),
		{Name: "multi-user.target", Digest: "a drop-in"},
	}
	put(t, unitDir+"multi-user.target.d/more.conf", "[Unit]\nWants=by-dropin.service shunned.service absent.service\n")
	put(t, "/etc/systemd/system-generators/extra", `#!/bin/sh
		mkdir $1/multi-user.target.wants; ln -s /usr/lib/systemd/system/by-generator.service $1/multi-user.target.wants/`)
	sh(t, `chmod +x /etc/systemd/system-generators/extra; echo 'tmpfs /srv/fstab tmpfs defaults 0 0' >>/etc/fstab
		ln -s ../by-link.service `+unitDir+`multi-user.target.wants/; systemctl daemon-reload`)
	in := step.Input{Host: machine, Units: all,
		Assignment: &wire.Assignment{Ignition: &wire.Ignition{ExcludeUnits: []string{"shunned.service"}}}}
	watchUnits(t, in).until(t, "a watch alone starts nothing, and says so", func(r []wire.UnitReport) bool {
		return r[0].Name == "by-link.service" && r[0].Inactive == wire.UnitNotStarted
	})

	const reached = "systemctl show -P ActiveEnterTimestampMonotonic multi-user.target"
	before := sh(t, reached)
	runUnitsStep(t, in)
	const pulled = "by-also.service by-dropin.service by-generator.service by-link.service srv-fstab.mount"
	expect(t, "pulled in", sh(t, "systemctl is-active "+pulled+" | xargs"), "active active active active active")
	expect(t, "the others", sh(t, "systemctl is-active spare shunned bystander | xargs"), "inactive inactive inactive")
	expect(t, "the target's start", sh(t, reached), before)

	watch := watchUnits(t, in)
	watch.until(t, "all is well", healthy)
	sh(t, "systemctl stop "+pulled)
	want := map[string]wire.Inactivity{}
	for name := range strings.FieldsSeq(pulled) {
		want[name] = wire.UnitStopped
	}
	watch.until(t, "each is missed", failing(want))
	runUnitsStep(t, in)
	watch.until(t, "a retry has started them", healthy)

	sh(t, "cd /etc/systemd; rm -r system-generators/extra system/multi-user.target.d; sed -i '/ .srv./d' /etc/fstab")
	runUnitsStep(t, in)
	eventually(t, "what nothing pulls in has stopped", func() bool {
		return sh(t, "systemctl is-active "+pulled+" | xargs") == "active inactive inactive active active"
	})
}

func unitsByAlias(t *testing.T) {
	put(t, "/usr/lib/systemd/system/real.service", "[Service]\n"+daemon+atBoot+"Alias=nick.service\n")
	sh(t, "systemctl enable real; rm "+unitDir+"multi-user.target.wants/real.service")
	const states = "(systemctl is-enabled real; systemctl is-active real) | xargs"
	nick := step.Unit{Name: "nick.service", Enabled: new(true)}
	runUnits(t, nick)
	sh(t, "test -L "+unitDir+"multi-user.target.wants/real.service")
	expect(t, "enabled by its alias", sh(t, states), "enabled active")

	const run = "systemctl show -P InvocationID real"
	before := sh(t, run)
	nick.Digest = "a drop-in"
	runUnits(t, nick)
	if sh(t, run) == before {
		t.Error("a change did not restart it")
	}
	nick.Enabled = new(false)
	runUnits(t, nick)
	eventually(t, "it is disabled by its alias", func() bool { return sh(t, "("+states+") || :") == "disabled inactive" })

	// Another unit's file is where this one's alias would go.
	written(t, "taken.service", "[Service]\n"+daemon)
	refused := enabledUnit(t, "refused.service", "[Service]\n"+daemon+atBoot+"Alias=taken.service")
	_, err := units.Activate(t.Context(), machine, []step.Unit{refused, service(t, "greeter.service", "", daemon)}, os.Stdout)
	if err == nil || !strings.Contains(err.Error(), "cannot enable refused.service") {
		t.Errorf("a unit that cannot be enabled gave %v", err)
	}
	expect(t, "the other unit", sh(t, "systemctl is-active greeter"), "active")
}
