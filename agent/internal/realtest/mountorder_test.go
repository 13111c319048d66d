//go:build real

package realtest

import (
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/agent/internal/step/storage"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// unitsBehindTheVolume has a tmpfs stand in for a volume that the boot has yet to mount.
func unitsBehindTheVolume(t *testing.T) {
	const oneShot = "Type=oneshot\nExecStart=/bin/"
	mount := func(kind string) {
		put(t, unitDir+"srv-data.mount", "[Mount]\nWhat=none\nWhere=/srv/data\nType="+kind+"\n")
	}
	mount("nosuchfs")
	in := step.Input{
		Host:       host.NewLocal(wire.Machine),
		Assignment: &wire.Assignment{Prepare: setting.Prepare{Storage: setting.Storage{Path: "/srv/data"}}},
		Units: []step.Unit{
			service(t, "writer.service", "", oneShot+"touch /srv/data/written"),
			service(t, "each@.service", "", oneShot+"touch /srv/data/%i"),
			service(t, "early.service", "DefaultDependencies=no", oneShot+"true"),
			service(t, "links.service", "Before=routes.service", oneShot+"true"),
			service(t, "routes.service", "Before=network.target", oneShot+"true"),
			{Name: "ssh.service", Enabled: new(true)},
		},
	}
	var job steptest.Job
	must(t, storage.MountOrder().Run(t.Context(), in, &job))
	const waiting = "cd " + unitDir + "; echo */muster-mount-order.conf | sed 's,.d/[^ ]*,,g'"
	expect(t, "the units that wait", sh(t, waiting), "each@.service writer.service")

	sh(t, "mkdir -p /srv/data; if systemctl start writer.service; then exit 1; fi; if systemctl start each@a.service; then exit 1; fi")
	expect(t, "the root disk, without the volume", sh(t, "ls /srv/data"), "")
	mount("tmpfs")
	sh(t, "systemctl daemon-reload; systemctl start writer.service each@a.service")
	expect(t, "the volume", sh(t, "echo $(ls /srv/data)"), "a written")
	expect(t, "the root disk", sh(t, "systemctl stop srv-data.mount; ls /srv/data"), "")

	in.Units = in.Units[:1]
	must(t, storage.MountOrder().Run(t.Context(), in, &job))
	expect(t, "the units that wait under a smaller config", sh(t, waiting), "writer.service")
}
