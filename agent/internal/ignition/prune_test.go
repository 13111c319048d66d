package ignition_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/internal/configdiff"
	"github.com/muster/muster/internal/wire"
)

const (
	unitDir = "/etc/systemd/system/"
	wants   = unitDir + "multi-user.target.wants/"
	install = "\n[Install]\nWantedBy=multi-user.target\n"
)

func fileEntry(path, contents, more string) string {
	return fmt.Sprintf(`{"path": %q, "contents": %s%s}`, path, source(contents), more)
}

func service(name, lines string) string {
	return fmt.Sprintf(`{"name": "%s.service", "enabled": true, "contents": %s}`, name, quote("[Service]\n"+lines+install))
}

func configOf(files, links, units []string) string {
	return spec3(fmt.Sprintf(`"storage": {"files": [%s], "links": [%s]}, "systemd": {"units": [%s]}`,
		strings.Join(files, ","), strings.Join(links, ","), strings.Join(units, ",")))
}

// hold applies a config as the step does, and returns each unit's digest.
func hold(ctx context.Context, t *testing.T, h host.Host, config string) map[string]string {
	t.Helper()
	result, err := applyOn(ctx, config, ignition.Options{Host: h, Hold: true})
	if err != nil {
		t.Error(err)
	}
	digests := map[string]string{}
	for _, u := range result.Units {
		digests[u.Name] = u.Digest
	}
	return digests
}

// contentsOf is a snapshot without directories, which are never pruned, and without the agent's records.
func contentsOf(t *testing.T, root string) map[string]string {
	found := snapshot(t, root, nil)
	maps.DeleteFunc(found, func(name, is string) bool {
		return strings.HasSuffix(is, "/") || strings.HasPrefix(name, wire.AgentStateDir+"/ignition")
	})
	return found
}

var (
	image = map[string]string{
		"/app": "-> current", "/etc/sshd.conf": "stock", "/etc/same": "same", "/etc/localtime": "-> UTC", openshift.KubeletEnv.Path: awsLines,
		"/usr/lib/systemd/system/sshd.service": install, wants + "sshd.service": "-> /usr/lib/systemd/system/sshd.service",
		"/usr/lib/systemd/system/extra.service": install, "/usr/lib/systemd/system/dbus.service": "[Service]",
	}
	oldConfig = configOf([]string{
		fileEntry("/etc/kept", "1", ""), fileEntry("/etc/old", "1", ""), fileEntry("/etc/becomes-dir", "1", ""), fileEntry("/etc/same", "same", ""),
		fileEntry("/etc/sshd.conf", "ours", `, "overwrite": true`), fileEntry(openshift.KubeletEnv.Path, "A=1", ""), `{"path": "/etc/flag"}`,
		fileEntry("/app/file", "1", ""), fileEntry(unitDir+"plain.service", install, ""),
	}, []string{
		`{"path": "/etc/link", "target": "old"}`, `{"path": "/etc/hard", "hard": true, "target": "/etc/old"}`,
		`{"path": "/etc/localtime", "target": "CET", "overwrite": true}`, `{"path": "/current", "target": "/v1"}`,
	}, []string{
		service("kept", "EnvironmentFile=/etc/kept"), service("steady", ""), service("old", ""), service("off", ""), `{"name": "masked.service", "mask": true}`,
		`{"name": "sshd.service", "enabled": true, "dropins": [{"name": "a.conf", "contents": "#"}]}`,
		`{"name": "extra.service", "enabled": true}`, `{"name": "dbus.service", "enabled": true}`,
	})
	newConfig = configOf([]string{fileEntry("/etc/kept", "2", ""), fileEntry("/etc/becomes-dir/file", "2", ""), fileEntry("/app/file", "2", "")},
		[]string{`{"path": "/current", "target": "/v2"}`},
		[]string{service("kept", "EnvironmentFile=/etc/kept"), service("steady", ""), `{"name": "off.service", "enabled": false}`})
)

func TestAChangedConfigEndsAsOnANewNodeWhereverItIsKilled(t *testing.T) {
	if testing.Short() {
		t.Skip("applies three configs for each write")
	}
	useMemory(t)
	fresh := host.NewProcess(newRoot(t, image), nil)
	hold(t.Context(), t, fresh, newConfig)
	for n, finished := 0, false; !finished; n++ {
		h := host.NewProcess(newRoot(t, image), nil)
		before := hold(t.Context(), t, h, oldConfig)
		var group sync.WaitGroup
		group.Go(func() {
			hold(fatal{t.Context(), new(n)}, t, h, newConfig)
			finished = true
		})
		group.Wait()
		after := hold(t.Context(), t, h, newConfig)
		if diff := cmp.Diff(contentsOf(t, fresh.Root()), contentsOf(t, h.Root())); diff != "" {
			t.Fatalf("killed at write %d and resumed: %s", n, diff)
		}
		for name, restarts := range map[string]bool{"kept.service": true, "sshd.service": true, "steady.service": false, "dbus.service": false} {
			if digest, listed := after[name]; !listed || (digest != before[name]) != restarts {
				t.Fatalf("killed at write %d, the digest of %s went from %q to %q", n, name, before[name], digest)
			}
		}
		if again := hold(t.Context(), t, h, newConfig); !maps.Equal(again, after) {
			t.Fatalf("a further run changed the digests from %v to %v", after, again)
		}
		if finished && n < 30 {
			t.Errorf("only %d writes could be interrupted", n)
		}
	}
}

func TestOnlyUnitsThatAConfigBroughtAreStoppedAndBeforeTheirFilesGo(t *testing.T) {
	h := hosttest.New(t)
	fill(t, h.Root(), image)
	before := hold(t.Context(), t, h, oldConfig)
	for name := range before {
		h.Units[name] = map[string]any{"LoadState": "loaded", "ActiveState": "active"}
	}
	h.Refuse = func(string) error { return os.ErrDeadlineExceeded }
	if _, err := applyOn(t.Context(), newConfig, ignition.Options{Host: h, Hold: true}); err == nil || h.Get(unitDir+"old.service") == "" {
		t.Fatalf("a unit that did not stop gave %v, or lost its file", err)
	}
	if back := hold(t.Context(), t, h, oldConfig); back["old.service"] == before["old.service"] {
		t.Error("with the old config back, a unit that may have been stopped is not started")
	}
	h.Refuse = nil
	hold(t.Context(), t, h, newConfig)
	hold(t.Context(), t, h, newConfig)
	want := []string{"extra", "masked", "off", "old", "plain"}
	for i, name := range want {
		want[i] = "systemd stop " + name + ".service"
	}
	if diff := cmp.Diff(want, h.Calls); diff != "" {
		t.Error(diff)
	}
}

func TestPruningSparesWhatOthersWrote(t *testing.T) {
	h := host.NewProcess(t.TempDir(), nil)
	mustApply(t, h.Root(), configOf([]string{fileEntry("/by-hand", "1", "")}, nil, nil))
	hold(t.Context(), t, h, configOf([]string{`{"path": "/log"}`, fileEntry("/data", "1", "")}, nil, nil))
	mustApply(t, h.Root(), configOf(nil, nil, nil))
	expect(t, h.Root(), map[string]string{"/data": "0644 1"})
	must(t, os.Remove(h.Root()+"/data"))
	fill(t, h.Root(), map[string]string{"/log": "lines", "/data/db": "rows"})
	hold(t.Context(), t, h, configOf(nil, nil, nil))
	expect(t, h.Root(), map[string]string{"/by-hand": "0644 1", "/log": "0644 lines", "/data/db": "0600 rows"})
}

func TestAChangedFileAffectsTheUnitsThatNameIt(t *testing.T) {
	config := func(word string) string {
		return configOf([]string{
			fileEntry("/etc/app/a.conf", word, ""), fileEntry(unitDir+"image.service.d/a.conf", "#"+word, ""),
			fileEntry("/etc/names", "OPTIONS='--config /etc/app/a.conf'", ""), fileEntry("/etc/remark", "# see /etc/app/a.conf", ""),
		}, []string{`{"path": "/etc/link", "target": "app/a.conf"}`}, []string{
			service("yes-flag", "ExecStart=/bin/app \\\n --config=/etc/app/a.conf"), service("yes-program", "ExecStartPre=-/etc/app/a.conf"),
			service("yes-mount", "ExecStart=/bin/docker run -v /etc/app/a.conf:/c:ro"), service("yes-link", "EnvironmentFile=-/etc/link"),
			service("yes-glob", "EnvironmentFile=/etc/app/*.conf"), service("yes-through", "EnvironmentFile=/etc/names"),
			service("t@", "ExecStart=/bin/app %E/app/%i.conf"), `{"name": "t@a.service"}`, `{"name": "t@b.service"}`,
			service("no-prefix", "ExecStart=/bin/app /etc/app/a.conf.old /etc/app /srv/etc/app/a.conf"), service("no-stop", "ExecStop=/etc/app/a.conf"),
			service("no-remark", "EnvironmentFile=/etc/remark\n# /etc/app/a.conf\n[Unit]\nConditionPathExists=/etc/app/a.conf"),
		})
	}
	h := host.NewProcess(t.TempDir(), nil)
	before := hold(t.Context(), t, h, config("one"))
	after := hold(t.Context(), t, h, config("two"))
	maps.DeleteFunc(after, func(name, digest string) bool { return before[name] == digest })
	want := "image t@a yes-flag yes-glob yes-link yes-mount yes-program yes-through"
	if got := strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(after)), " "), ".service", ""); got != want {
		t.Errorf("affected: %s, want %s", got, want)
	}

	diff, err := configdiff.Compare([]byte(config("one")), []byte(config("two")), nil, nil)
	must(t, err)
	var planned []string
	for _, unit := range diff.Units {
		planned = append(planned, strings.TrimSuffix(unit.Name, ".service"))
	}
	if got := strings.Join(planned, " "); got != want {
		t.Errorf("a plan names %s, want %s", got, want)
	}
}
