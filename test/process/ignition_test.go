package process

import (
	"errors"
	"io/fs"
	"os"
	"testing"
)

func TestANodeFollowsItsConfigBackAndAway(t *testing.T) {
	f := start(t)
	const node = "demo-worker-0"
	file := func(ignition string) string {
		return f.file(`roles: [{name: Worker, kind: worker, count: 1, rollout: {minReady: 1ms}%s}]`, ignition)
	}
	f.Write("app.ign", "variant: fcos\nversion: 1.6.0\n")
	f.Write("cluster.yaml", file(", ignition: {file: app.ign}"))
	f.Refuses([]string{"validate", "-f", "cluster.yaml"}, "app.ign", "Butane", "butane --files-dir")

	for _, path := range []string{"etc/app", "etc/app/main.conf", "etc/app"} {
		f.Write("app.ign", `{"ignition": {"version": "3.6.0"},
			"storage": {"files": [{"filesystem": "root", "path": "/`+path+`", "contents": {"source": "data:,secret"}}]}}`)
		f.Apply(file(", ignition: {file: app.ign}"))
		must(t, equal(f.read(node, path), "secret"))
	}

	f.Apply(file(""))
	for _, path := range []string{"etc/app", "var/lib/muster-agent/ignition-held.json"} {
		if _, err := os.Lstat(f.path(node, path)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is still there once the role has no config (%v)", path, err)
		}
	}
}
