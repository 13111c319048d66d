package hosttest

import (
	"context"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/muster/muster/agent/internal/host"
)

// Systemd implements host.Host. Jobs end at once as "done", and change no unit.
func (h *Host) Systemd(context.Context) (host.Systemd, error) { return systemd{h: h}, nil }

type systemd struct {
	host.Systemd // what no step calls is left out
	h            *Host
}

func (systemd) Close()                                                              {}
func (systemd) Connected() bool                                                     { return true }
func (systemd) Subscribe() error                                                    { return nil }
func (systemd) SetPropertiesSubscriber(chan<- *dbus.PropertiesUpdate, chan<- error) {}
func (systemd) ResetFailedUnitContext(context.Context, string) error                { return nil }
func (s systemd) ReloadContext(context.Context) error                               { return s.h.call("systemd reload") }

func (s systemd) EnableUnitFilesContext(_ context.Context, files []string, _, _ bool) (bool, []dbus.EnableUnitFileChange, error) {
	return true, nil, s.h.call("systemd enable", files...)
}

func (s systemd) DisableUnitFilesContext(_ context.Context, files []string, _ bool) ([]dbus.DisableUnitFileChange, error) {
	return nil, s.h.call("systemd disable", files...)
}

func (s systemd) StartUnitContext(_ context.Context, name, _ string, done chan<- string) (int, error) {
	return s.job("start", name, done)
}

func (s systemd) StopUnitContext(_ context.Context, name, _ string, done chan<- string) (int, error) {
	return s.job("stop", name, done)
}

func (s systemd) RestartUnitContext(_ context.Context, name, _ string, done chan<- string) (int, error) {
	return s.job("restart", name, done)
}

func (s systemd) job(verb, name string, done chan<- string) (int, error) {
	if done != nil {
		done <- "done"
	}
	return 1, s.h.call("systemd", verb, name)
}

func (s systemd) GetAllPropertiesContext(_ context.Context, unit string) (map[string]any, error) {
	if properties, ok := s.h.Units[unit]; ok {
		return properties, nil
	}
	return map[string]any{"LoadState": "loaded", "ActiveState": "inactive", "SubState": "dead"}, nil
}
