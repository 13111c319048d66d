package host

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
)

// Systemd is the part of go-systemd's connection that the agent uses. All of it is in systemd 219.
type Systemd interface {
	Close()
	Connected() bool
	Subscribe() error
	SetPropertiesSubscriber(updates chan<- *dbus.PropertiesUpdate, errs chan<- error)
	ReloadContext(ctx context.Context) error
	EnableUnitFilesContext(ctx context.Context, files []string, runtime, force bool) (bool, []dbus.EnableUnitFileChange, error)
	DisableUnitFilesContext(ctx context.Context, files []string, runtime bool) ([]dbus.DisableUnitFileChange, error)
	StartUnitContext(ctx context.Context, name, mode string, done chan<- string) (int, error)
	StopUnitContext(ctx context.Context, name, mode string, done chan<- string) (int, error)
	RestartUnitContext(ctx context.Context, name, mode string, done chan<- string) (int, error)
	ReloadOrTryRestartUnitContext(ctx context.Context, name, mode string, done chan<- string) (int, error)
	ResetFailedUnitContext(ctx context.Context, name string) error
	GetAllPropertiesContext(ctx context.Context, unit string) (map[string]any, error)
	GetUnitPropertyContext(ctx context.Context, unit, property string) (*dbus.Property, error)
}

const dialTimeout = 10 * time.Second

func (*local) Systemd(ctx context.Context) (Systemd, error) {
	// go-systemd takes one context for both the handshake and the connection's life.
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(dialTimeout, cancel).Stop()
	conn, err := dbus.NewWithContext(ctx)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("cannot reach systemd over D-Bus: %w", err)
	}
	return connection{conn, cancel}, nil
}

type connection struct {
	*dbus.Conn
	cancel context.CancelFunc
}

func (c connection) Close() {
	c.Conn.Close()
	c.cancel()
}

// activation tells whether connecting to Docker's socket would make systemd start Docker.
type activation struct {
	mu   sync.Mutex
	conn Systemd // kept, because a stopped Docker is asked about every second; guarded by mu
}

func (a *activation) wouldStart(ctx context.Context, h Host) (bool, error) {
	if _, err := os.Stat("/run/systemd/system"); os.IsNotExist(err) {
		return false, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn != nil && !a.conn.Connected() {
		a.drop()
	}
	if a.conn == nil {
		conn, err := h.Systemd(context.WithoutCancel(ctx))
		if err != nil {
			return false, err
		}
		a.conn = conn
	}
	socket, err := a.state(ctx, "docker.socket")
	if err != nil || socket == "inactive" || socket == "failed" {
		return false, err
	}
	// A Docker that is stopping counts as stopped: the connection would wait in the socket's queue and start it again.
	service, err := a.state(ctx, "docker.service")
	return service != "active" && service != "reloading", err
}

func (a *activation) state(ctx context.Context, unit string) (string, error) {
	property, err := a.conn.GetUnitPropertyContext(ctx, unit, "ActiveState")
	if err != nil {
		a.drop()
		return "", fmt.Errorf("cannot read the state of %s: %w", unit, err)
	}
	state, _ := property.Value.Value().(string)
	return state, nil
}

func (a *activation) drop() {
	a.conn.Close()
	a.conn = nil
}
