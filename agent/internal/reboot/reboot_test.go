package reboot

import (
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/internal/wire"
)

func TestAnswer(t *testing.T) {
	has := func(program, prints string, status int) func(*hosttest.Host) {
		return func(h *hosttest.Host) { h.Programs[program] = hosttest.Prints(prints, status) }
	}
	flagged := func(h *hosttest.Host) { h.Put("/run/reboot-required", "") }
	now, ifNeeded := wire.RebootRequest{Boot: "this"}, wire.RebootRequest{Boot: "this", IfNeeded: true}
	for name, c := range map[string]struct {
		request      wire.RebootRequest
		prepare      func(*hosttest.Host)
		answer, says string
		reboots      bool
	}{
		"a machine":             {request: now, answer: wire.RebootBegun, reboots: true},
		"an earlier boot":       {request: wire.RebootRequest{Boot: "earlier"}, answer: wire.RebootBegun},
		"a container":           {request: now, prepare: func(h *hosttest.Host) { h.As = wire.Container }, answer: wire.RebootFromOutside},
		"only a question":       {request: wire.RebootRequest{IfNeeded: true}, prepare: flagged, answer: wire.RebootNeeded},
		"Debian, calm":          {request: ifNeeded, answer: wire.RebootNeedless},
		"Debian, patched":       {request: ifNeeded, prepare: flagged, answer: wire.RebootBegun, reboots: true},
		"Red Hat, calm":         {request: ifNeeded, prepare: has("needs-restarting", "", 0), answer: wire.RebootNeedless},
		"Red Hat, patched":      {request: ifNeeded, prepare: has("needs-restarting", "Reboot is required to", 1), answer: wire.RebootBegun, reboots: true},
		"Red Hat, broken":       {request: ifNeeded, prepare: has("needs-restarting", "no rpmdb", 1), says: "exit status 1"},
		"Red Hat, with no tool": {request: ifNeeded, prepare: has("dnf", "", 0), says: "yum-utils"},
	} {
		t.Run(name, func(t *testing.T) {
			h := hosttest.New(t)
			h.Put("/proc/sys/kernel/random/boot_id", "this\n")
			if c.prepare != nil {
				c.prepare(h)
			}
			answer, err := Answer(t.Context(), h, c.request)
			if (err == nil && (answer != c.answer || c.says != "")) || (err != nil && (c.says == "" || !strings.Contains(err.Error(), c.says))) {
				t.Errorf("got %q and %v", answer, err)
			}
			if got := h.Called("systemd start reboot.target"); got != c.reboots {
				t.Errorf("it has called %q", h.Calls)
			}
		})
	}
}
