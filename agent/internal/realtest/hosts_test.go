//go:build real

package realtest

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/agent/internal/host"
)

func TestRealSharedFile(t *testing.T) {
	if delegated(t, "packages") {
		return
	}
	const dir, file, mounted = "/run/small", "/run/small/hosts", "/run/mounted-hosts"
	sh(t, "mkdir "+dir+"; mount -t tmpfs -o size=64k small "+dir+"; echo first >"+file+"; touch "+mounted+"; mount --bind "+file+" "+mounted)
	defer sh(t, "umount "+mounted+" "+dir)
	write := func(name, text string) error {
		_, err := host.EditShared(machine, name, func(string) string { return text + "\n" })
		return err
	}
	holds := func(when, text string) {
		t.Helper()
		expect(t, "the file "+when, sh(t, "cat "+file+"; echo ."), text+"\n.")
		expect(t, "its mount "+when, sh(t, "cat "+mounted+"; echo ."), text+"\n.")
	}
	for _, text := range []string{"a longer one", "short"} {
		must(t, write(file, text))
		holds("after a change", text)
	}
	must(t, write(mounted, "through the mount"))
	holds("after a change from within", "through the mount")

	long := strings.Repeat("x", 3*4096)
	sh(t, "head -c 64k /dev/zero >"+dir+"/filler || :")
	if err := write(file, long); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("on a full disk: %v", err)
	}
	holds("on a full disk", "through the mount")

	// Now there is room for one copy, and not for both.
	sh(t, "truncate --size=-16k "+dir+"/filler")
	if err := write(file, long); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("on a nearly full disk: %v", err)
	}
	expect(t, "the file on a nearly full disk", sh(t, "cat "+file), long)
	expect(t, "its mount on a nearly full disk", sh(t, "cat "+mounted+"; echo ."), "through the mount\n.")

	sh(t, "rm "+dir+"/filler")
	must(t, write(file, long))
	holds("once there is room", long)
}
