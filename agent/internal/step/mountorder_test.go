package step_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/storage"
	"github.com/muster/muster/internal/wire"
)

func TestTheConfigsServicesWaitForTheVolume(t *testing.T) {
	n := storageNode(t)
	n.Units["bond.service"] = map[string]any{"Before": []string{"network.target"}}
	in := n.input()
	in.Units = []step.Unit{{Name: "db.service"}, {Name: "bond.service"}, {Name: "sshd.service"}, {Name: "db.timer"},
		{Name: "off.service", Enabled: new(false)}, {Name: "masked.service", Masked: true}}
	if err := storage.MountOrder().Run(t.Context(), in, &n.job); err != nil {
		t.Fatal(err)
	}
	for _, u := range in.Units {
		want := ""
		if u.Name == "db.service" {
			want = "[Unit]\nRequiresMountsFor=/var/lib/docker\n"
		}
		n.holds("/etc/systemd/system/"+u.Name+".d/muster-mount-order.conf", want)
	}
	if note := n.job.Noted(); !strings.HasSuffix(note, "bond.service, sshd.service") {
		t.Errorf("the note is %q", note)
	}
	n.As = wire.Container
	if needs := storage.MountOrder().Needs(in); needs != nil {
		t.Errorf("a node that mounts no volume needs %v", needs)
	}
}
