package ignition_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition"
)

// The host and the config of these tests meet in every way that the engine knows.
var (
	usedHost = map[string]string{
		"/etc/motd": "welcome\n", "/etc/old": "old", "/etc/same": "same", "/etc/was-dir/": "", "/etc/was-file": "x",
		"/var/data/keep": "data", "/lib": "-> /usr/lib", "/usr/lib/systemd/system/vendor.service": "[Install]\nWantedBy=multi-user.target",
		"/etc/systemd/system/multi-user.target.wants/vendor.service": "-> /lib/systemd/system/vendor.service",
		"/etc/systemd/system/freed.service":                          "-> /dev/null",
	}
	fullConfig = spec3(`"storage": {
		"files": [
			{"path": "/opt/new/secret", "mode": 384, "contents": {"source": "data:,SECRET"}, "append": [{"source": "data:,%2B"}]},
			{"path": "/etc/motd", "append": [{"source": "data:,welcome%0A"}, {"source": "data:,again"}, {"source": "data:,again"}]},
			{"path": "/etc/fresh", "append": [{"source": "data:,tail"}]},
			{"path": "/etc/old", "overwrite": true, "contents": {"source": "data:,SECRET"}},
			{"path": "/etc/same", "contents": {"source": "data:,same"}},
			{"path": "/etc/was-dir", "overwrite": true, "contents": {"source": "data:,file"}},
			{"path": "/lib/empty"}],
		"directories": [{"path": "/opt/new", "mode": 488}, {"path": "/etc/was-file", "overwrite": true}, {"path": "/var/data", "overwrite": true, "mode": 448}],
		"links": [{"path": "/hard", "hard": true, "target": "/opt/new/secret"}, {"path": "/etc/soft", "target": "../opt/new"}]},
	"systemd": {"units": [
		{"name": "a.service", "enabled": true, "contents": "[Install]\nWantedBy=multi-user.target", "dropins": [{"name": "1.conf", "contents": "#SECRET"}]},
		{"name": "vendor.service", "enabled": false},
		{"name": "masked.service", "mask": true, "contents": "[Unit]"},
		{"name": "freed.service", "mask": false}]}`)
)

func TestApplyAndApplyAgain(t *testing.T) {
	root := newRoot(t, usedHost)
	mustApply(t, root, fullConfig)
	expect(t, root, map[string]string{
		"/opt": "0755/", "/opt/new": "0750/", "/opt/new/secret": "0600 SECRET+", "/hard": "0600 SECRET+", "/etc/soft": "-> ../opt/new",
		"/etc/motd": "0600 welcome\nwelcome\nagainagain", "/etc/fresh": "0644 tail", "/etc/old": "0644 SECRET", "/etc/same": "0600 same",
		"/etc/was-dir": "0644 file", "/etc/was-file": "0755/", "/var/data": "0700/", "/var/data/keep": "0600 data", "/usr/lib/empty": "0644 ",
		"/etc/systemd/system/a.service.d/1.conf":                     "0644 #SECRET",
		"/etc/systemd/system/multi-user.target.wants/a.service":      "-> /etc/systemd/system/a.service",
		"/etc/systemd/system/multi-user.target.wants/vendor.service": "",
		"/etc/systemd/system/masked.service":                         "-> /dev/null",
		"/etc/systemd/system/freed.service":                          "",
	})
	before := snapshot(t, root, identity)
	if before["/hard"] != before["/opt/new/secret"] {
		t.Error("the hard link is another file")
	}
	if again := mustApply(t, root, fullConfig); len(again.Changes) > 0 {
		t.Errorf("a second run made changes: %v", again.Changes)
	}
	if diff := cmp.Diff(before, snapshot(t, root, identity)); diff != "" {
		t.Error(diff)
	}
}

// fatal ends its goroutine at the nth look, as a kill would: the engine looks before each write, and defers no tidying.
type fatal struct {
	context.Context
	left *int
}

func (f fatal) Err() error {
	if *f.left--; *f.left < 0 {
		runtime.Goexit()
	}
	return nil
}

func TestKillAtEveryWrite(t *testing.T) {
	if testing.Short() {
		t.Skip("applies a large config again for each write")
	}
	useMemory(t)
	whole := newRoot(t, usedHost)
	start := snapshot(t, whole, nil)
	mustApply(t, whole, fullConfig)
	end := snapshot(t, whole, nil)
	for n := 0; ; n++ {
		root, finished := newRoot(t, usedHost), false
		var group sync.WaitGroup
		group.Go(func() {
			_, _ = apply(fatal{t.Context(), new(n)}, root, fullConfig)
			finished = true
		})
		group.Wait()
		for name, got := range snapshot(t, root, nil) {
			if got != start[name] && got != end[name] && filepath.Base(name) != ".muster-new" {
				t.Errorf("killed at write %d, %s is %q: neither old nor new", n, name, got)
			}
		}
		mustApply(t, root, fullConfig)
		if diff := cmp.Diff(snapshot(t, whole, ownership), snapshot(t, root, ownership)); diff != "" {
			t.Fatalf("killed at write %d and resumed: %s", n, diff)
		}
		if finished {
			if n < 50 {
				t.Errorf("only %d writes could be interrupted", n)
			}
			return
		}
	}
}

func TestDryRunShowsDifferencesButNoContents(t *testing.T) {
	root := newRoot(t, usedHost)
	before := snapshot(t, root, identity)
	dry, err := applyOn(t.Context(), fullConfig, ignition.Options{Host: host.NewProcess(root, nil), DryRun: true})
	must(t, err)
	if diff := cmp.Diff(before, snapshot(t, root, identity)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(mustApply(t, root, fullConfig), dry); diff != "" {
		t.Error(diff)
	}
	shown := strings.Join(dry.Changes, "\n")
	if strings.Contains(shown, "SECRET") || !strings.Contains(shown, "change file /etc/old (new contents, size 3 -> 6, mode 0600 -> 0644)") {
		t.Errorf("the dry run showed:\n%s", shown)
	}
}

func TestConflictsAreFoundBeforeAnyWrite(t *testing.T) {
	for storage, want := range map[string]string{
		`"files": [{"path": "/etc/old", "contents": {"source": "data:,new"}}]`:                                                "/etc/old: a different file is there already",
		`"files": [{"path": "/etc/was-dir", "append": [{"source": "data:,new"}]}]`:                                            "needs a regular file",
		`"files": [{"path": "/etc/old/below"}]`:                                                                               "/etc/old is a file, not a directory",
		`"files": [{"path": "/new"}, {"path": "/new/below"}]`:                                                                 "/new is a file, not a directory",
		`"files": [{"path": "/lib/x"}, {"path": "/usr/lib/x"}]`:                                                               "the same path as /lib/x",
		`"files": [{"path": "/` + strings.Repeat("n/", 9) + strings.Repeat("n", 256) + `"}]`:                                  "a name is over 255 bytes",
		`"files": [{"path": "/a", "contents": {"source": "data:,x", "compression": "gzip"}}]`:                                 "cannot decompress",
		`"links": [{"path": "/lib", "target": "/other"}]`:                                                                     "/lib: a different link is there already",
		`"links": [{"path": "/var", "target": "/other", "overwrite": true}]`:                                                  "which the agent needs",
		`"links": [{"path": "/hard", "hard": true, "target": "/missing"}]`:                                                    "not another file that exists",
		`"links": [{"path": "/etc/same", "hard": true, "target": "/etc/old"}]`:                                                "a different file is there already",
		`"links": [{"path": "/a", "target": "x"}, {"path": "/etc/old", "target": "x"}, {"path": "/etc/same", "target": "x"}]`: "remove the file; /etc/same",
	} {
		root := newRoot(t, usedHost)
		before := snapshot(t, root, identity)
		_, err := apply(t.Context(), root, spec3(`"storage": {"directories": [{"path": "/first"}], `+storage+`}`))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", storage, err, want)
		}
		if diff := cmp.Diff(before, snapshot(t, root, identity)); diff != "" {
			t.Errorf("%s wrote: %s", storage, diff)
		}
	}
}

func TestAChangedConfigReplacesWhatItMade(t *testing.T) {
	config := func(word string) string {
		return spec3(fmt.Sprintf(`"storage": {"files": [{"path": "/file", "contents": %s}, {"path": "/etc/motd", "append": [%[1]s]}],
			"links": [{"path": "/soft", "target": %q}, {"path": "/hard", "hard": true, "target": "/file"}]}`, source(word), word))
	}
	root := newRoot(t, usedHost)
	mustApply(t, root, config("one"))
	mustApply(t, root, config("two"))
	expect(t, root, map[string]string{"/file": "0644 two", "/hard": "0644 two", "/soft": "-> two", "/etc/motd": "0600 welcome\nonetwo"})

	for edited, want := range map[string]string{"moved two down": "moved two down", "taken out ": "taken out two"} {
		fill(t, root, map[string]string{"/etc/motd": edited})
		mustApply(t, root, config("two"))
		expect(t, root, map[string]string{"/etc/motd": "0600 " + want})
	}
}

func TestALedgerFromANewerAgentIsRefused(t *testing.T) {
	root := newRoot(t, map[string]string{"/var/lib/muster-agent/ignition.json": `{"version": 2}`})
	if _, err := apply(t.Context(), root, fullConfig); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("error = %v, want the format named", err)
	}
}

func TestOnlyADamagedLedgerIsToBeRemoved(t *testing.T) {
	for contents, damaged := range map[string]bool{"{": true, "-> ignition.json": false} {
		root := newRoot(t, map[string]string{"/var/lib/muster-agent/ignition.json": contents})
		_, err := apply(t.Context(), root, fullConfig)
		if err == nil || !strings.Contains(err.Error(), "ignition.json") || strings.Contains(err.Error(), "remove it") != damaged {
			t.Errorf("%s: error = %v, want advice to remove the file: %t", contents, err, damaged)
		}
	}
}

// fenced returns a root with links that point out of it, and a check that all around it is untouched.
func fenced(t *testing.T) (root string, check func()) {
	outer := t.TempDir()
	root = outer + "/a/root"
	fill(t, outer, map[string]string{
		"outside/file": "outside", "a/root/up": "-> ../../outside", "a/root/abs": "-> " + outer + "/outside", "a/root/hop": "-> up/..",
		"a/root/last": "-> " + outer + "/outside/file", "a/root/loop": "-> loop", "a/root/etc/systemd": "-> ../../../outside",
		"a/root/var": "-> " + outer + "/outside",
	})
	around := func() map[string]string {
		found := snapshot(t, outer, identity)
		for name := range found {
			if strings.HasPrefix(name, "/a/root") {
				delete(found, name)
			}
		}
		return found
	}
	before := around()
	return root, func() {
		t.Helper()
		if diff := cmp.Diff(before, around()); diff != "" {
			t.Errorf("wrote outside the root: %s", diff)
		}
	}
}

func TestNoLinkLeadsOutOfTheRoot(t *testing.T) {
	root, check := fenced(t)
	mustApply(t, root, spec3(`"storage": {"files": [{"path": "/up/one"}, {"path": "/abs/two"}, {"path": "/hop/three"},
		{"path": "/last", "overwrite": true, "contents": {"source": "data:,in"}}]}, "systemd": {"units": [{"name": "a.service", "mask": true}]}`))
	mustApply(t, root, `{"ignition": {"version": "2.2.0"}, "storage": {"links": [{"filesystem": "root", "path": "/own", "target": "../../outside"},
		{"filesystem": "root", "path": "/../../own/four", "target": "x"}]}}`)
	expect(t, root, map[string]string{
		"/outside/one": "0644 ", filepath.Join(root, "../../outside/two"): "0644 ", "/three": "0644 ", "/last": "0644 in",
		"/outside/system/a.service": "-> /dev/null", "/outside/four": "-> x",
	})
	for _, storage := range []string{
		`"links": [{"path": "/hard", "hard": true, "target": "../../outside/file"}]`,
		`"links": [{"path": "/hard", "hard": true, "target": "/abs/file"}]`,
		`"files": [{"path": "/loop/file"}]`,
		`"directories": [{"path": "/abs", "mode": 511}]`,
	} {
		if _, err := apply(t.Context(), root, spec3(`"storage": {`+storage+`}`)); err == nil {
			t.Errorf("%s was applied", storage)
		}
	}
	check()
}

func FuzzPaths(f *testing.F) {
	f.Add("/up/file", "/new", "../../outside", false)
	f.Add("/l/../x/y", "/l", "/up", false)
	f.Add("/hop/outside/file", "/abs/h", "/last", true)
	f.Add("/etc/systemd/x", "/etc", "..", false)
	f.Fuzz(func(t *testing.T, file, link, target string, hard bool) {
		root, check := fenced(t)
		defer check()
		config := fmt.Sprintf(`{"ignition": {"version": "2.2.0"}, "storage": {"files": [{"filesystem": "root", "path": %s}],
			"links": [{"filesystem": "root", "overwrite": true, "path": %s, "target": %s, "hard": %t}]}}`, quote(file), quote(link), quote(target), hard)
		before := snapshot(t, root, identity)
		if _, err := apply(t.Context(), root, config); err != nil {
			if diff := cmp.Diff(before, snapshot(t, root, identity)); diff != "" {
				t.Errorf("failed with %v after writing: %s", err, diff)
			}
		} else if again := mustApply(t, root, config); len(again.Changes) > 0 {
			t.Errorf("a second run made changes: %v", again.Changes)
		}
	})
}

func TestABootstrapConfigWithOpenShiftsQuirks(t *testing.T) {
	file := func(name, contents, more string) string {
		return fmt.Sprintf(`{"filesystem": "root", "path": %q, "user": {"name": "root"}, "contents": %s, "mode": 384%s}`, name, source(contents), more)
	}
	var files []string
	want := map[string]string{"/etc/motd": "0600 welcome\nbootstrap\n", "/etc/systemd/system/sockets.target.wants/gateway.socket": "-> /lib/systemd/system/gateway.socket"}
	for i := range 150 {
		name, contents := fmt.Sprintf("/opt/openshift/manifests/%d.yaml", i%140), strings.Repeat(fmt.Sprintf("line: %d\n", i), 300)
		files, want[name] = append(files, file(name, contents, "")), "0600 "+contents
	}
	config := `{"ignition": {"config": {}, "security": {"tls": {}}, "timeouts": {}, "version": "2.2.0"}, "networkd": {},
		"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["one\n"]}, {"name": "core", "sshAuthorizedKeys": ["two"]}]},
		"storage": {"files": [` + strings.Join(append(files, file("/etc/motd", "bootstrap\n", `, "append": true`)), ",") + `]},
		"systemd": {"units": [{"name": "gateway.socket", "enabled": true}]}}`
	if len(config) < 8*65535 {
		t.Fatalf("the config has only %d bytes", len(config))
	}
	root := newRoot(t, usedHost)
	must(t, os.WriteFile(root+"/usr/lib/systemd/system/gateway.socket", []byte("[Install]\nWantedBy=sockets.target"), 0o600))
	notes := strings.Join(mustApply(t, root, config).Notes, "\n")
	if !strings.Contains(notes, "left out 1 user") || !strings.Contains(notes, "left out the owners") {
		t.Errorf("notes = %q, want the accounts and owners", notes)
	}
	if again := mustApply(t, root, config); len(again.Changes) > 0 {
		t.Errorf("a second run made changes: %v", again.Changes)
	}
	expect(t, root, want)
}
