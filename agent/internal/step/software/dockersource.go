package software

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/runtimes"
	"github.com/muster/muster/internal/setting"
)

// checkDockerSource refuses Docker's default package where that name gives podman-docker, which has no daemon.
func checkDockerSource(h host.Host, wanted setting.Runtime) error {
	if wanted.Name != setting.RuntimeDocker || len(wanted.Packages) > 0 || h.Has(runtimes.Known[wanted.Name].Program) {
		return nil
	}
	release, err := readOSRelease(h)
	if err != nil || !isRHEL8OrLater(release) {
		return err
	}
	return fmt.Errorf("cannot set up the runtime docker: %s %s has no Docker of its own, only podman under that name; "+
		"add Docker's repository to the role's repos and set runtime: {name: docker, packages: [docker-ce]}, or use runtime: crio",
		release["NAME"], release["VERSION_ID"])
}

// mayBeDocker says whether a package, which may be a file or a URL, could bring Docker's daemon.
func mayBeDocker(name string) bool {
	return name != "docker" && !strings.Contains(name, "podman") && (strings.Contains(name, "docker") || strings.Contains(name, "moby"))
}

// isRHEL8OrLater is true of the rebuilds too. Oracle Linux shows it only in its platform.
func isRHEL8OrLater(release map[string]string) bool {
	major, isPlatform := strings.CutPrefix(release["PLATFORM_ID"], "platform:el")
	if !isPlatform {
		if !slices.Contains(strings.Fields(release["ID"]+" "+release["ID_LIKE"]), "rhel") {
			return false
		}
		major, _, _ = strings.Cut(release["VERSION_ID"], ".")
	}
	version, err := strconv.Atoi(major)
	return err == nil && version >= 8
}

func readOSRelease(h host.Host) (map[string]string, error) {
	data, err := host.ReadFile(h, "/etc/os-release")
	release := map[string]string{}
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		release[key] = strings.Trim(value, `"'`)
	}
	return release, err
}
