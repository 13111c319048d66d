package node

import (
	"testing"

	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/internal/wire"
)

func TestHostnameWarning(t *testing.T) {
	for _, c := range []struct {
		hostname       string
		kind           wire.HostKind
		adopted, warns bool
	}{
		{"demo-0", wire.Machine, false, false},
		{"demo-0.example.test", wire.Machine, false, false},
		{"Demo-0.Example.test", wire.Machine, false, false},
		{"demo-0.novalocal", wire.Machine, false, true},
		{"localhost", wire.Machine, false, true},
		{"theirs", wire.Machine, true, false},
		{"laptop", wire.Process, false, false},
	} {
		h := hosttest.New(t)
		h.As = c.kind
		h.Put("/proc/sys/kernel/hostname", c.hostname+"\n")
		n := &node{host: h}
		n.config.Node, n.config.Adopted = "demo-0", c.adopted
		if got := n.warnings(&wire.Assignment{Domain: "example.test"}); (len(got) > 0) != c.warns {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
