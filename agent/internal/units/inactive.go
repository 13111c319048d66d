package units

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

// inactivity says why a loaded unit that is inactive, has no job and lacks nothing should be running.
// Both results are empty if it need not be.
func (h *health) inactivity(u step.Unit, v *view) (reason wire.Inactivity, explanation string) {
	s, past := v.status(u.Name), h.known[u.Name]
	if u.Pulled && !past.Pulled {
		past.Since = 0 // muster has not asked for a run of it
	}
	switch {
	case v.idle(u.Name):
	case s.began == 0 && s.file == "disabled" && !u.Pulled && !s.oneShot:
		// systemd forgets all about a stopped unit that nothing refers to.
		return wire.UnitStopped, "it was stopped and disabled"
	case s.began == 0 || s.finishes():
		if !s.startedSince(past.Since) && v.due(u.Name) {
			return wire.UnitNotStarted, "its start was dropped or never asked for; a unit that it needs may have failed"
		}
	case !isService(u.Name) || s.remains || s.stoppedOnRequest():
		return wire.UnitStopped, "it was stopped"
	case s.signalled:
		return wire.UnitExited, "its process was ended by " + unix.SignalName(unix.Signal(s.exitStatus))
	case h.mayFinish || v.mayExit(u.Name) || s.pathConditionFails(h.host):
	default:
		return wire.UnitExited, "its process has exited; a service that is meant to finish needs Type=oneshot"
	}
	return "", ""
}

// idle says whether it is in order for the unit to be inactive, however it came to be so.
func (v *view) idle(name string) bool {
	s := v.status(name)
	switch {
	case s.elapses, s.stopsUnneeded && !v.due(name):
		return true
	case path.Ext(name) == ".socket" && s.began == 0:
		// systemd refuses to start a socket whose service runs already.
		return slices.ContainsFunc(s.triggers, v.active)
	}
	return v.startsOnUse(name)
}

// startsOnUse says whether a socket or automount stands in for the unit.
func (v *view) startsOnUse(name string) bool {
	return slices.ContainsFunc(v.status(name).triggeredBy, func(by string) bool {
		return (path.Ext(by) == ".socket" || path.Ext(by) == ".automount") && v.active(by)
	})
}

// mayExit says whether a timer, a path or D-Bus starts the service again when it is needed.
func (v *view) mayExit(name string) bool {
	s := v.status(name)
	return s.onBus || slices.ContainsFunc(s.triggeredBy, v.active)
}

// stoppedOnRequest tells a service that systemd was asked to stop from one whose process ended first: only the former
// left the active state while its process still ran.
func (s status) stoppedOnRequest() bool {
	if s.left == 0 || s.left < s.began {
		return false
	}
	if s.active == "inactive" {
		return s.left < s.exited || s.exited < s.began
	}
	// A shell or a container's client passes the signal on as its status, which systemd counts as a failure.
	killed := s.exitStatus == 128+int32(unix.SIGTERM) || s.exitStatus == 128+int32(unix.SIGKILL)
	return s.left < s.exited && (s.result == "timeout" || (s.result == "exit-code" && killed))
}

// pathConditionFails says whether a boot would skip the unit, as it does a script that has left its stamp file.
// systemd itself tests conditions only at a start.
func (s status) pathConditionFails(h host.Host) bool {
	return slices.ContainsFunc(s.pathConditions, func(condition string) bool {
		name, negated := strings.CutPrefix(condition, "!")
		return host.Exists(h, name) == negated
	})
}
