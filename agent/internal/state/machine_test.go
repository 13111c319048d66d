package state

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/wire"
)

func TestClaim(t *testing.T) {
	type boot struct {
		node, firmware, instance string
		want                     error
	}
	for kind, boots := range map[wire.HostKind][]boot{
		wire.Machine: {
			{"a", "UUID-1", "i-1", nil},
			{"a", "uuid-1", "i-2", nil},
			{"a", "uuid-2", "i-1", ErrClone},
			{"a", "uuid-2", "i-3", ErrClone},
			{"b", "uuid-2", "i-3", nil},
			{"b", "", "i-3", nil},
			{"b", "", "i-4", ErrClone},
		},
		wire.Container: {
			{"a", "host-1", "i-1", nil},
			{"a", "host-2", "i-1", nil},
			{"a", "host-2", "iid-datasource-none", nil},
			{"a", "host-2", "i-2", ErrClone},
			{"b", "host-2", "i-2", nil},
		},
	} {
		root := t.TempDir()
		dir, err := Open(root)
		if err != nil {
			t.Fatal(err)
		}
		for i, b := range boots {
			for path, id := range map[string]string{root + "/sys/class/dmi/id/product_uuid": b.firmware, root + "/var/lib/cloud/data/instance-id": b.instance} {
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(id+"\n"), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			if err := dir.Claim(root, Config{AgentConfig: wire.AgentConfig{Node: b.node, Host: kind}}); !errors.Is(err, b.want) {
				t.Errorf("%s, boot %d: error = %v, want %v", kind, i, err, b.want)
			}
		}
		dir.Close()
	}
}
