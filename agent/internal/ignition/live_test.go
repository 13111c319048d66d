package ignition_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/prepare/kubeletenv"
)

func TestCredentialsOutliveTheConfigsEntry(t *testing.T) {
	own := string(kubeletenv.Block("AKIA1", []byte("hush")))
	for _, entry := range []string{`"append": [` + source("A=1") + `]`, `"contents": ` + source("A=1"), `"overwrite": true, "contents": ` + source("A=1\n")} {
		root := newRoot(t, map[string]string{kubeletenv.Path: own})
		config := spec3(`"storage": {"files": [{"path": "` + kubeletenv.Path + `", "mode": 420, ` + entry + `}]}`)
		mustApply(t, root, config)
		expect(t, root, map[string]string{kubeletenv.Path: "0600 A=1\n" + own})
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
