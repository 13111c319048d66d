package ignition_test

import (
	"io"
	"os"
	"testing"

	"github.com/muster/muster/agent/internal/host"
)

func TestAConfigsHostsFileReachesThoseThatHoldItsInode(t *testing.T) {
	root := newRoot(t, map[string]string{"/etc/hosts": "stock\n"})
	mounted, err := os.Open(root + "/etc/hosts")
	must(t, err)
	defer mounted.Close()
	for _, c := range []struct{ entry, want string }{
		{fileEntry("/etc/hosts", "the config's\n", `, "overwrite": true`), "the config's\n"},
		{"", "stock\n"},
		{`{"path": "/etc/hosts", "append": [` + source("more\n") + `]}`, "stock\nmore\n"},
	} {
		hold(t.Context(), t, host.NewProcess(root, nil), configOf([]string{c.entry}, nil, nil))
		seen, err := io.ReadAll(io.NewSectionReader(mounted, 0, 100))
		must(t, err)
		named, err := os.ReadFile(root + "/etc/hosts")
		must(t, err)
		if string(seen) != c.want || string(named) != c.want {
			t.Errorf("the inode has %q and the name %q, want %q", seen, named, c.want)
		}
	}
}
