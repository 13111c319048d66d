package docker

import (
	_ "embed"

	"github.com/docker/docker/api/types/container"
)

var (
	//go:embed nested/muster-nested
	nestedScript []byte
	//go:embed nested/muster-nested.service
	nestedUnit []byte
)

// nestedFiles have a node prepare itself for containers of its own, early in each boot.
func nestedFiles() []seedFile {
	return []seedFile{
		{"usr/local/sbin/muster-nested", 0o755, nestedScript},
		{"etc/systemd/system/muster-nested.service", 0o644, nestedUnit},
		{"etc/systemd/system/sysinit.target.d/muster-nested.conf", 0o644, []byte("[Unit]\nWants=muster-nested.service\n")},
	}
}

// makeRoomForNesting lets a node hold containers, such as those of a control plane.
func makeRoomForNesting(config *container.Config, host *container.HostConfig) {
	config.Labels[labelNested] = "true"
	// The first two hold overlays or mounts, which Docker's storage driver cannot. The last is written to all the time.
	for _, path := range []string{"/var/lib/containerd", "/var/lib/kubelet", "/var/lib/etcd"} {
		config.Volumes[path] = struct{}{}
	}
	// A container joins the namespaces of its pod, and root may open those of another user's process only with this.
	host.CapAdd = append(host.CapAdd, "SYS_PTRACE")
	host.Memory, host.PidsLimit = 4<<30, new(int64(8192))
}
