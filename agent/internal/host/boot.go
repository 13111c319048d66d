package host

import (
	"os"
	"strings"

	"github.com/muster/muster/internal/wire"
)

// BootID tells one boot from another. A container shares the kernel's id, so the start time of init is added.
// A process node boots when its agent starts.
func BootID(h Host) string {
	init := "1"
	read := func(path string) ([]byte, error) { return ReadFile(h, path) }
	if h.Kind() == wire.Process {
		init, read = "self", os.ReadFile
	}
	id, _ := read("/proc/sys/kernel/random/boot_id")
	stat, _ := read("/proc/" + init + "/stat")
	if fields := strings.Fields(string(stat)); len(fields) > 21 {
		return string(id) + fields[21]
	}
	return string(id)
}
