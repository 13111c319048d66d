package ignition_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/internal/wire"
)

func TestCredentialsOutliveTheConfigsEntry(t *testing.T) {
	own := awsLines
	for _, entry := range []string{`"append": [` + source("A=1") + `]`, `"contents": ` + source("A=1"), `"overwrite": true, "contents": ` + source("A=1\n")} {
		root := newRoot(t, map[string]string{openshift.KubeletEnv.Path: own})
		config := spec3(`"storage": {"files": [{"path": "` + openshift.KubeletEnv.Path + `", "mode": 420, ` + entry + `}]}`)
		mustApply(t, root, config)
		expect(t, root, map[string]string{openshift.KubeletEnv.Path: "0600 A=1\n" + own})
		if again := mustApply(t, root, config); len(again.Changes) > 0 {
			t.Errorf("with %s, a second run made %q", entry, again.Changes)
		}
	}
}

func TestUnitsForAnEventAreOnDemand(t *testing.T) {
	const plain = "[Service]\nExecStart=/bin/true\n"
	want := map[string]bool{}
	var list []string
	for _, u := range []struct {
		name, contents string
		onDemand       bool
	}{
		{"wipe.service", "[Install]\nWantedBy=shutdown.target reboot.target\nRequiredBy=sleep.target", true},
		{"both.service", "[Install]\nWantedBy=shutdown.target multi-user.target", false},
		{"bootkube.service", plain, false},
		{"backup.service", plain, true},
		{"backup.timer", "[Install]\nWantedBy=timers.target", false},
		{"renew.service", plain, true},
		{"watch.path", "[Path]\nUnit=renew.service", false},
		{"watch.service", "[Install]\nWantedBy=multi-user.target", false},
		{"trim.service", "", true},
	} {
		want[u.name] = u.onDemand
		list = append(list, `{"name": "`+u.name+`", "enabled": true, "contents": `+quote(u.contents)+`}`)
	}
	root := newRoot(t, map[string]string{"/usr/lib/systemd/system/trim.service": plain, "/usr/lib/systemd/system/trim.timer": "[Timer]"})
	got := map[string]bool{}
	for _, u := range mustApply(t, root, spec3(`"systemd": {"units": [`+strings.Join(list, ",")+`]}`)).Units {
		got[u.Name] = u.OnDemand
	}
	if !maps.Equal(got, want) {
		t.Errorf("on demand: %v, want %v", got, want)
	}
}

func TestChangedSettingsTakeEffect(t *testing.T) {
	const modules, sysctl = "/lib/systemd/systemd-modules-load", "/lib/systemd/systemd-sysctl"
	var files []string
	for _, name := range []string{"tmpfiles.d/a.conf", "sysctl.d/b.conf", "sysctl.d/a.conf", "sysctl.d/README", "modules-load.d/a.conf"} {
		files = append(files, `{"path": "/etc/`+name+`", "overwrite": true, "contents": `+source("#")+`}`)
	}
	config := spec3(`"storage": {"files": [` + strings.Join(files, ",") + `]}`)
	all := []string{modules + " /etc/modules-load.d/a.conf", sysctl + " /etc/sysctl.d/99-zz-muster.conf /etc/sysctl.d/a.conf /etc/sysctl.d/b.conf",
		"systemd-tmpfiles --create /etc/tmpfiles.d/a.conf"}
	for kind, want := range map[wire.HostKind][]string{wire.Machine: all, wire.Container: all[2:]} {
		h := hosttest.New(t, modules, sysctl, "systemd-tmpfiles")
		h.As = kind
		h.Put("/etc/sysctl.d/99-zz-muster.conf", "")
		ctx, kill := context.WithCancel(t.Context())
		h.Refuse = func(string) error { kill(); return ctx.Err() }
		if _, err := applyOn(ctx, config, ignition.Options{Host: h}); err == nil {
			t.Fatal("the run was not killed")
		}
		kill()
		h.Refuse = nil
		for range 2 {
			_, err := applyOn(t.Context(), config, ignition.Options{Host: h})
			if must(t, err); !slices.Equal(h.Calls, want) {
				t.Errorf("on a %s: calls %q, want %q", kind, h.Calls, want)
			}
		}
	}
}
