package ignition_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

func configured(t *testing.T, h host.Host, config string, policy setting.Drift) step.Input {
	in := step.Input{Host: h, Assignment: &wire.Assignment{Ignition: &wire.Ignition{Config: []byte(config), Drift: policy}}}
	must(t, ignition.Step().Run(t.Context(), in, &steptest.Job{}))
	in.Assignment.Ignition.Config = nil // restoring needs no source
	return in
}

// keepFor runs the watch for drift on a fake clock, with meddle beside it, and returns each report.
func keepFor(t *testing.T, in step.Input, d time.Duration, meddle func(context.Context)) (all []*wire.Drift) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), d)
		defer cancel()
		if meddle != nil {
			go meddle(ctx)
		}
		ignition.Step().Keep(ctx, in, nil, func(drift *wire.Drift) { all = append(all, drift) })
	})
	return all
}

func listed(list []wire.Difference) (lines []string) {
	for _, d := range list {
		lines = append(lines, d.String())
	}
	slices.Sort(lines)
	return lines
}

func TestEachKindOfDriftIsReportedAndRestored(t *testing.T) {
	useMemory(t)
	config := configOf([]string{
		fileEntry("/etc/a", "SECRET", ""), fileEntry("/etc/same", "same", ""), fileEntry("/opt/deep/b", "b", ""), fileEntry("/etc/c", "c", ""),
		fileEntry("/etc/hosts", "ours", ""), `{"path": "/etc/sshd.conf", "append": [` + source("+more") + `]}`,
	}, []string{`{"path": "/etc/link", "target": "a"}`}, []string{
		service("a", ""), `{"name": "extra.service", "enabled": false}`, `{"name": "sshd.service", "enabled": true}`,
	})
	write := func(name, contents string) func(string) error {
		return func(root string) error { return os.WriteFile(root+name, []byte(contents), 0o644) }
	}
	remove := func(name string) func(string) error {
		return func(root string) error { return os.RemoveAll(root + name) }
	}
	link := func(name, target string) func(string) error {
		return func(root string) error {
			_ = os.Remove(root + name)
			return os.Symlink(target, root+name)
		}
	}
	for want, change := range map[string]func(root string) error{
		"/etc/a (contents changed)":         write("/etc/a", "TERCES"),
		"/etc/same (removed)":               remove("/etc/same"),
		"/etc/same (contents changed)":      write("/etc/same", "other"),
		"/opt/deep/b (removed)":             remove("/opt"),
		"/etc/c (mode 0666, not 0644)":      func(root string) error { return os.Chmod(root+"/etc/c", 0o666) },
		"/etc/c (replaced by a link)":       link("/etc/c", "a"),
		"/etc/link (target changed)":        link("/etc/link", "c"),
		"/etc/sshd.conf (contents changed)": write("/etc/sshd.conf", "stock"),
		unitDir + "a.service (removed)":     remove(unitDir + "a.service"),
		"a.service (disabled)":              remove(wants + "a.service"),
		"extra.service (enabled)":           link(wants+"extra.service", "/usr/lib/systemd/system/extra.service"),
		"sshd.service (masked)":             link(unitDir+"sshd.service", "/dev/null"),
	} {
		root := newRoot(t, image)
		in := configured(t, host.NewProcess(root, nil), config, "")
		must(t, write("/etc/hosts", "ours, and the cluster's names")(root))
		clean := contentsOf(t, root)
		reports := keepFor(t, in, 2*time.Minute, func(context.Context) {
			time.Sleep(time.Minute)
			if err := change(root); err != nil {
				t.Error(err)
			}
		})
		if len(reports) != 2 || reports[0].Count != 0 || !slices.Equal(listed(reports[1].Found), []string{want}) || cmp.Equal(clean, contentsOf(t, root)) {
			t.Fatalf("%s: the last of %d reports is %+v, or it was restored unasked", want, len(reports), reports[len(reports)-1])
		}
		in.Assignment.Ignition.Drift = setting.RestoreDrift
		reports = keepFor(t, in, time.Minute, nil)
		if len(reports) != 1 || reports[0].Count != 0 || !slices.Equal(listed(reports[0].Restored), []string{want}) {
			t.Errorf("%s: the last of %d reports is %+v", want, len(reports), reports[len(reports)-1])
		}
		if diff := cmp.Diff(clean, contentsOf(t, root)); diff != "" {
			t.Errorf("%s: %s", want, diff)
		}
	}
}

func TestRestoringDeletesNoDirectoryAndDoesTheRest(t *testing.T) {
	root := t.TempDir()
	config := configOf([]string{fileEntry("/a", "a", `, "overwrite": true`), fileEntry("/b", "b", "")}, nil, nil)
	in := configured(t, host.NewProcess(root, nil), config, setting.RestoreDrift)
	must(t, os.Remove(root+"/a"))
	fill(t, root, map[string]string{"/a/data": "rows", "/b": "edited"})
	if reports := keepFor(t, in, time.Hour, nil); len(reports) != 1 || !strings.Contains(fmt.Sprint(reports[0].Found), "/a (cannot be restored: a directory") {
		t.Errorf("the last of %d reports is %+v", len(reports), reports[len(reports)-1])
	}
	expect(t, root, map[string]string{"/a/data": "0600 rows", "/b": "0644 b"})
}

func TestRestoringBacksOffInAFight(t *testing.T) {
	root := t.TempDir()
	in := configured(t, host.NewProcess(root, nil), configOf([]string{fileEntry("/a", "ours", "")}, nil, nil), setting.RestoreDrift)
	var rounds atomic.Int32
	reports := keepFor(t, in, 5*time.Hour, func(context.Context) {
		for range 3 * 3600 {
			if data, _ := os.ReadFile(root + "/a"); string(data) == "ours" && os.WriteFile(root+"/a", []byte("theirs"), 0o644) == nil {
				rounds.Add(1)
			}
			time.Sleep(time.Second)
		}
	})
	said := slices.ContainsFunc(reports, func(d *wire.Drift) bool { return d.Count == 1 && strings.Contains(d.Message, "keeps changing") })
	if n, last := rounds.Load(), reports[len(reports)-1]; n < 8 || n > 17 || !said || last.Count != 0 || last.Message != "" {
		t.Errorf("%d rounds in three hours; reported: %t; in the end %+v", n, said, last)
	}
	expect(t, root, map[string]string{"/a": "0644 ours"})
}

func TestRestoringRestartsWhatItAffectsEvenAfterAKill(t *testing.T) {
	h := hosttest.New(t)
	var units []string
	for name, input := range map[string]string{"reads": "/a", "mode": "/b", "other": "/c", "once": "/a", "stopped": "/c"} {
		units = append(units, service(name, "EnvironmentFile="+input))
		h.Units[name+".service"] = map[string]any{"LoadState": "loaded", "ActiveState": "active", "InactiveExitTimestampMonotonic": uint64(1)}
	}
	h.Units["once.service"]["Type"], h.Units["stopped.service"]["ActiveState"] = "oneshot", "inactive"
	for name := range h.Units {
		h.Link(wants+name, unitDir+name)
	}
	in := configured(t, h, configOf([]string{fileEntry("/a", "", ""), fileEntry("/b", "", ""), fileEntry("/c", "", "")}, nil, units), setting.RestoreDrift)
	h.Put("/a", "edited")
	must(t, os.Chmod(h.Root()+"/b", 0o600))
	h.Refuse = func(string) error { return os.ErrClosed }
	if reports := keepFor(t, in, time.Second, nil); !strings.Contains(reports[0].Message, "cannot reload systemd") {
		t.Errorf("with systemd away: %+v", reports[0])
	}
	h.Refuse = nil
	keepFor(t, in, 3*time.Hour, nil)
	if diff := cmp.Diff([]string{"systemd reload", "systemd restart reads.service"}, h.Calls); diff != "" {
		t.Error(diff)
	}
}

func TestAnotherServersConfigIsNeverCheckedOrRestored(t *testing.T) {
	m, ca := newMaster(t), newAuthority(t)
	must(t, m.start(&wire.Ignition{Config: []byte(configOf([]string{fileEntry("/etc/ours", "1", "")}, nil, nil))})())
	certificate := ca.issue(t, "mcs", "api-int.demo.test")
	m.serveOther(func() tls.Certificate { return certificate }, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, masterConfig) })
	source := m.endpoint("")
	source.CA, source.Drift = ca.pem(), setting.RestoreDrift
	must(t, m.start(source)())
	fill(t, m.in.Host.Root(), map[string]string{"/etc/role": "changed"})
	if reports := keepFor(t, m.in, time.Hour, nil); len(reports) != 1 || reports[0].Count != 0 || !strings.Contains(reports[0].Message, "applied once") {
		t.Errorf("the first of %d reports is %+v", len(reports), reports[0])
	}
	must(t, m.start(&wire.Ignition{Config: []byte(configOf(nil, nil, nil))})())
	expect(t, m.in.Host.Root(), map[string]string{"/etc/role": "0644 changed", "/etc/ours": ""})
}

func TestARetryRestoresReportedDriftOnce(t *testing.T) {
	root := t.TempDir()
	in := configured(t, host.NewProcess(root, nil), configOf([]string{fileEntry("/a", "ours", "")}, nil, nil), "")
	check := func(retries int, want string) {
		t.Helper()
		in.Assignment.Retries = retries
		keepFor(t, in, time.Hour, nil)
		expect(t, root, map[string]string{"/a": "0644 " + want})
	}
	edit := func() { must(t, os.WriteFile(root+"/a", []byte("edited"), 0o644)) }
	check(0, "ours")
	edit() // as by a config command that the retry ran again
	check(1, "edited")
	check(1, "edited")
	check(2, "ours")
	edit()
	check(2, "edited")
	check(3, "ours")
}

func TestAMasterRestartsARunningUnitOnlyInItsTurn(t *testing.T) {
	for _, state := range []string{"active", "failed"} {
		h := hosttest.New(t)
		h.Units["etcd.service"] = map[string]any{"LoadState": "loaded", "ActiveState": state}
		h.Link(wants+"etcd.service", unitDir+"etcd.service")
		config := configOf([]string{fileEntry("/a", "ours", "")}, nil, []string{service("etcd", "EnvironmentFile=/a")})
		in := configured(t, h, config, setting.RestoreDrift)
		in.Assignment.Kind = setting.Master
		in.Profile = openshift.Profile(in.Assignment)
		h.Put("/a", "edited")
		reports := keepFor(t, in, time.Hour, nil)
		if waits := state == "active"; reports[len(reports)-1].AwaitsTurn != waits || (len(h.Calls) == 0) != waits {
			t.Fatalf("with the unit %s and no turn: %+v, and %v", state, reports[len(reports)-1], h.Calls)
		}
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			turn := make(chan struct{}, 1)
			turn <- struct{}{}
			in.Turn = turn
			ignition.Step().Keep(ctx, in, nil, func(*wire.Drift) {})
		})
		if diff := cmp.Diff([]string{"systemd reload", "systemd restart etcd.service"}, h.Calls); diff != "" || h.Get("/a") != "ours" {
			t.Errorf("with the unit %s, /a has %q: %s", state, h.Get("/a"), diff)
		}
	}
}
