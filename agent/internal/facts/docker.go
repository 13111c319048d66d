package facts

import (
	"encoding/json"
	"slices"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

var dockerPrograms = []string{
	"/usr/bin/dockerd", "/usr/sbin/dockerd", "/usr/local/bin/dockerd", "/usr/bin/dockerd-current", "/usr/bin/docker", "/snap/bin/docker",
}

// dockerInstalled is always true on a process node, which has no programs to go by.
func dockerInstalled(h host.Host) bool {
	return h.Kind() == wire.Process || h.Has("dockerd") ||
		slices.ContainsFunc(dockerPrograms, func(program string) bool { return host.Exists(h, program) })
}

var dataRootFlag = text.NewPattern(`(?m)^[^#\n]*?[\s"'=](?:--data-root|--graph|-g)[= ]+["']?(/[^\s"']+)`)

// dockerHasRun looks for a containers folder in every data root that Docker may be using.
func dockerHasRun(h host.Host) bool {
	roots := []string{"/var/lib/docker", "/var/snap/docker/common/var-lib-docker"}
	if host.Exists(h, roots[0]+"/containers") {
		return true
	}
	data, err := host.ReadFile(h, "/etc/docker/daemon.json")
	if err != nil {
		return true // it cannot be ruled out
	}
	var config struct {
		DataRoot string `json:"data-root"`
		Graph    string `json:"graph"`
	}
	if len(data) > 0 && json.Unmarshal(data, &config) != nil {
		return true
	}
	roots = append(roots, config.DataRoot, config.Graph)
	options := []string{"/etc/sysconfig/docker", "/etc/default/docker", "/etc/systemd/system/docker.service"}
	for _, file := range append(options, host.List(h, "/etc/systemd/system/docker.service.d", "*.conf")...) {
		data, _ := host.ReadFile(h, file)
		for _, flag := range dataRootFlag.Regexp().FindAllSubmatch(data, -1) {
			roots = append(roots, string(flag[1]))
		}
	}
	return slices.ContainsFunc(roots, func(root string) bool { return root != "" && host.Exists(h, root+"/containers") })
}
