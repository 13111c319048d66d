package units

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/bell"
)

// session is a connection to systemd that signals when a unit of interest has changed.
type session struct {
	host.Systemd
	changed  bell.Bell
	interest atomic.Pointer[map[string]status]
	cancel   func()
}

func connect(ctx context.Context, h host.Host) (*session, error) {
	ctx, cancel := context.WithCancel(ctx)
	systemd, err := h.Systemd(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	s := &session{Systemd: systemd, changed: bell.New(), cancel: cancel}
	updates, overflows := make(chan *dbus.PropertiesUpdate, 256), make(chan error, 256)
	systemd.SetPropertiesSubscriber(updates, overflows)
	go s.relay(ctx, updates, overflows)
	// Subscribe takes no context, but ends with the connection.
	defer time.AfterFunc(callTimeout, cancel).Stop()
	if err := systemd.Subscribe(); err != nil {
		s.Close()
		return nil, fmt.Errorf("cannot subscribe to systemd: %w", err)
	}
	return s, nil
}

func (s *session) Close() {
	s.Systemd.Close()
	s.cancel()
}

func (s *session) relay(ctx context.Context, updates <-chan *dbus.PropertiesUpdate, overflows <-chan error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-overflows: //nolint:errcheck // it says only that updates were lost, which is a reason to read again
		case update := <-updates:
			if interest := s.interest.Load(); interest != nil {
				if _, ok := (*interest)[update.UnitName]; !ok {
					continue
				}
			}
		}
		s.changed.Ring()
	}
}

// follow narrows the signal to the units that a finished view has read.
func (s *session) follow(v *view) { s.interest.Store(&v.known) }
