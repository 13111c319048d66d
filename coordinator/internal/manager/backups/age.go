package backups

import (
	"fmt"
	"math"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/state"
)

// Age returns that of the last good backup in seconds, and false if none is scheduled. With no backup it is infinite.
func (m *Manager) Age() (seconds float64, scheduled bool) {
	last, _, _ := m.outcome()
	if last.at.IsZero() {
		return math.Inf(1), m.Vault != nil
	}
	return time.Since(last.at).Seconds(), true
}

// Examine is doctor's check.
func (m *Manager) Examine() api.Check {
	const name = "backup"
	if m.Vault == nil {
		return doctor.Skipped(name, "none is scheduled: muster serve takes --backup-to")
	}
	last, _, failure := m.outcome()
	message := fmt.Sprintf("%s has no backup of this cluster", m.Vault)
	if !last.at.IsZero() {
		message = fmt.Sprintf("the last good one is %s old: %s/%s", time.Since(last.at).Round(time.Second), m.Vault, last.Name())
	}
	switch {
	case failure != nil:
		return api.Check{Check: name, Result: doctor.Fail, Message: fmt.Sprintf("%v; %s", failure, message),
			Fix: "mend that for the daemon's user; it keeps trying"}
	case state.Read(m.State, m.markOf) == "":
		return doctor.Skipped(name, "none is taken until muster apply; "+message)
	case time.Since(last.at) > m.Every+backupTimeout:
		return api.Check{Check: name, Result: doctor.Warn, Message: message, Fix: "one is under way; if this lasts, see the daemon's log"}
	}
	return api.Check{Check: name, Result: doctor.OK, Message: message}
}
