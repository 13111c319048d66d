package ignition_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// installCases give the links, below /etc/systemd/system, that enabling each unit makes. Real systemctl checks them too.
var installCases = map[string]struct {
	units map[string]string
	links []string
}{
	"plain.service": {
		map[string]string{"/lib/systemd/system/plain.service": "[Install]\nWantedBy=a.target \\\n b.target\nRequiredBy=c.target\nAlias=other.service\n"},
		[]string{"a.target.wants/plain.service", "b.target.wants/plain.service", "c.target.requires/plain.service", "other.service"},
	},
	"also.service": {
		map[string]string{
			"/lib/systemd/system/also.service": "[Install]\nAlso=also.socket\n",
			"/lib/systemd/system/also.socket":  "[Install]\nWantedBy=sockets.target\nAlso=also.service\n",
		},
		[]string{"sockets.target.wants/also.socket"},
	},
	"getty@tty2.service": {
		map[string]string{"/etc/systemd/system/getty@.service": "[Install]\nWantedBy=%p-%i.target\nAlias=term@.service\nDefaultInstance=tty1\n"},
		[]string{"getty-tty2.target.wants/getty@tty2.service", "term@tty2.service"},
	},
	"getty@.service": {
		map[string]string{"/lib/systemd/system/getty@.service": "[Install]\nWantedBy=getty.target\nDefaultInstance=tty1\n"},
		[]string{"getty.target.wants/getty@tty1.service"},
	},
	"moved.service": {
		map[string]string{
			"/lib/systemd/system/moved.service":          "[Install]\nWantedBy=old.target\n",
			"/etc/systemd/system/moved.service.d/1.conf": "[Install]\nWantedBy=\nWantedBy=new.target\n",
		},
		[]string{"new.target.wants/moved.service"},
	},
	"static.service": {map[string]string{"/etc/systemd/system/static.service": "[Unit]\n"}, nil},
}

func links(t *testing.T, root string) map[string]string {
	found := map[string]string{}
	for name, description := range snapshot(t, root, nil) {
		if target, ok := strings.CutPrefix(description, "-> "); ok {
			found[strings.TrimPrefix(name, "/etc/systemd/system/")] = target
		}
	}
	return found
}

func TestEnablingFollowsTheInstallSection(t *testing.T) {
	for name, c := range installCases {
		root := newRoot(t, c.units)
		config := func(enabled bool) string {
			return spec3(fmt.Sprintf(`"systemd": {"units": [{"name": %q, "enabled": %t}]}`, name, enabled))
		}
		mustApply(t, root, config(true))
		got := links(t, root)
		for _, link := range c.links {
			if c.units[got[link]] == "" || len(got) != len(c.links) {
				t.Errorf("enabling %s made %v, want %v", name, got, c.links)
			}
		}
		mustApply(t, root, config(false))
		got = links(t, root)
		// systemctl, too, leaves the alias of an instance.
		if delete(got, "term@tty2.service"); len(got) > 0 {
			t.Errorf("disabling %s left %v", name, got)
		}
	}
}

func TestUnitsThatCannotBeEnabled(t *testing.T) {
	result := mustApply(t, t.TempDir(), spec3(`"systemd": {"units": [{"name": "none.service", "enabled": true}, {"name": "m.service", "enabled": true, "mask": true}]}`))
	want := []string{"did not enable none.service: the root has no such unit file", "did not enable m.service: it is masked"}
	if diff := cmp.Diff(want, result.Notes); diff != "" {
		t.Error(diff)
	}
	_, err := apply(t.Context(), t.TempDir(), spec3(`"systemd": {"units": [{"name": "a.service", "enabled": true, "contents": "[Install]\nWantedBy=../../x"}]}`))
	if err == nil || !strings.Contains(err.Error(), "cannot make") {
		t.Errorf("a path under [Install] gave %v", err)
	}
}

func TestDigestFollowsAllThatDefinesAUnit(t *testing.T) {
	const config = `"storage": {"files": [{"path": "/etc/systemd/system/a@1.service.d/f.conf", "contents": {"source": "data:,%%23%d"}}]},
		"systemd": {"units": [{"name": "a@1.service", "dropins": [{"name": "d.conf", "contents": "#%d"}]},
			{"name": "a@.service", "contents": "#%d"}, {"name": "b.service", "contents": "#%d"}]}`
	digest := func(parts ...any) string {
		return mustApply(t, t.TempDir(), spec3(fmt.Sprintf(config, parts...))).Units[0].Digest
	}
	base := digest(0, 0, 0, 0)
	if digest(1, 0, 0, 0) == base || digest(0, 1, 0, 0) == base || digest(0, 0, 1, 0) == base || digest(0, 0, 0, 1) != base {
		t.Error("the digest must change with the unit's files, drop-ins and template, and with nothing else")
	}
}
