package ignition_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agent/internal/host"
)

func TestLinksAndGeneratorsReachTheUnitsStep(t *testing.T) {
	digests := func(files, links []string) map[string]string {
		found := map[string]string{}
		for _, u := range mustApply(t, t.TempDir(), configOf(files, links, nil)).Units {
			found[u.Name] = u.Digest
		}
		return found
	}
	link := `{"path": "` + wants + `a.service", "target": "/lib/systemd/system/a.service"}`
	got := digests([]string{fileEntry(unitDir+"b.target.d/more.conf", "[Unit]", "")}, []string{link})
	if diff := cmp.Diff([]string{"a.service", "b.target", "default.target"}, slices.Sorted(maps.Keys(got))); diff != "" {
		t.Error(diff)
	}
	if got["a.service"] != "" {
		t.Error("a link gave its unit a digest, which would restart it")
	}

	generator := fileEntry("/etc/systemd/system-generators/g", "#!/bin/sh", "")
	for _, c := range []struct {
		path    string
		others  []string
		matters bool
	}{
		{"/etc/fstab", nil, true},
		{"/etc/containers/systemd/a.container", nil, true},
		{"/etc/a.conf", []string{generator}, true},
		{"/etc/a.conf", nil, false},
	} {
		with := func(contents string) string {
			return digests(append([]string{fileEntry(c.path, contents, "")}, c.others...), nil)["default.target"]
		}
		if (with("one") != with("two")) != c.matters {
			t.Errorf("a change to %s beside %v: want the step to run again: %t", c.path, c.others, c.matters)
		}
	}
}

func TestAnAliasStandsForItsUnit(t *testing.T) {
	const install = "[Install]\nWantedBy=multi-user.target\nAlias=sshd.service\n"
	root := newRoot(t, map[string]string{
		"/lib/systemd/system/ssh.service":     install,
		unitDir + "sshd.service":              "-> /lib/systemd/system/ssh.service",
		"/lib/systemd/system/getty@.service":  "[Install]\nWantedBy=getty.target\n",
		"/lib/systemd/system/autovt@.service": "-> getty@.service",
	})
	mustApply(t, root, spec3(`"systemd": {"units": [{"name": "sshd.service", "enabled": true}, {"name": "autovt@tty3.service", "enabled": true}]}`))
	expect(t, root, map[string]string{
		wants + "ssh.service":                             "-> /lib/systemd/system/ssh.service",
		wants + "sshd.service":                            "",
		unitDir + "getty.target.wants/getty@tty3.service": "-> /lib/systemd/system/getty@.service",
	})
	mustApply(t, root, spec3(`"systemd": {"units": [{"name": "sshd.service", "enabled": false}]}`))
	expect(t, root, map[string]string{wants + "ssh.service": "", unitDir + "sshd.service": ""})
}

func TestATriggerThatAlsoEnablesLeavesItsServiceOnDemand(t *testing.T) {
	unit := `{"name": "backup.service", "enabled": true, "contents": "[Install]\nAlso=backup.timer"}`
	if u := mustApply(t, t.TempDir(), configOf(nil, nil, []string{unit})).Units[0]; !u.OnDemand {
		t.Errorf("got %+v", u)
	}
}

func TestAChangedFileAffectsItsUnitsWhateverItsName(t *testing.T) {
	cases := map[string]struct{ path, line string }{
		"yes-colon":    {"/etc/node/system:node:w.kubeconfig", "ExecStart=/bin/app --kubeconfig=/etc/node/system:node:w.kubeconfig -v"},
		"yes-mount":    {"/etc/a:b.conf", "ExecStart=/bin/docker run -v /etc/a:b.conf:/c:ro image"},
		"yes-quoted":   {"/etc/my app/a.conf", `ExecStart=/bin/app "/etc/my app/a.conf" -v`},
		"yes-partly":   {"/etc/my app/b.conf", `ExecStart=/bin/sh -c 'app /etc/"my app"/b.conf -v'`},
		"yes-hex":      {"/etc/my app/c.conf", `ExecStart=/bin/app /etc/my\x20app/c.conf`},
		"yes-shell":    {"/etc/my app/d.conf", `ExecStart=/bin/sh -c "app /etc/my\\ app/d.conf -v"`},
		"yes-glob":     {"/etc/my app/e.env", "EnvironmentFile=-/etc/my app/*.env"},
		"yes-signs":    {"/etc/cn=a,o=b (1).pem", `ExecStart=/bin/app "--cert=/etc/cn=a,o=b (1).pem"`},
		"yes-percent":  {"/etc/100%i.conf", "ExecStart=/bin/app /etc/100%%i.conf"},
		"yes-brackets": {"/etc/a[1].conf", "ExecStart=/bin/app /etc/a[1].conf"},
		"no-longer":    {"/etc/x:y", "ExecStart=/bin/app /etc/x:y.old /srv/etc/x:y.new"},
		"no-deeper":    {"/etc/p q", `ExecStart=/bin/app "/srv/etc/p q"`},
	}
	config := func(word string) string {
		var files, units []string
		for name, c := range cases {
			files, units = append(files, fileEntry(c.path, word, "")), append(units, service(name, c.line))
		}
		return configOf(files, nil, units)
	}
	h := host.NewProcess(t.TempDir(), nil)
	before := hold(t.Context(), t, h, config("one"))
	after := hold(t.Context(), t, h, config("two"))
	for name, c := range cases {
		if affected := before[name+".service"] != after[name+".service"]; affected != (name[0] == 'y') {
			t.Errorf("%s with %s: affected is %t", c.path, c.line, affected)
		}
	}
}
