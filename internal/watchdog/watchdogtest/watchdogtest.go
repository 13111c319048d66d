// Package watchdogtest plays systemd's part towards a watchdog in the test's own process.
package watchdogtest

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Systemd receives what the process says.
type Systemd struct {
	t      *testing.T
	socket *net.UnixConn
}

// Listen sets the environment of a unit with a very short WatchdogSec=.
func Listen(t *testing.T) Systemd {
	path := filepath.Join(t.TempDir(), "n")
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	t.Setenv("NOTIFY_SOCKET", path)
	t.Setenv("WATCHDOG_USEC", "20000")
	t.Setenv("WATCHDOG_PID", "")
	return Systemd{t, socket}
}

func (s Systemd) next(patience time.Duration) string {
	message := make([]byte, 100)
	err := s.socket.SetReadDeadline(time.Now().Add(patience))
	n, readErr := s.socket.Read(message)
	if err != nil || (readErr != nil && !errors.Is(readErr, os.ErrDeadlineExceeded)) {
		s.t.Fatal(err, readErr)
	}
	return string(message[:max(n, 0)])
}

// Expect checks the next messages.
func (s Systemd) Expect(messages ...string) {
	s.t.Helper()
	for _, want := range messages {
		if got := s.next(time.Minute); got != want {
			s.t.Fatalf("systemd heard %q, want %q", got, want)
		}
	}
}

// CheckWedge checks that the pings stop between wedge and free, and only there.
func (s Systemd) CheckWedge(what string, wedge, free func()) {
	s.t.Helper()
	s.Expect("WATCHDOG=1", "WATCHDOG=1")
	func() {
		wedge()
		defer free()
		for deadline := time.Now().Add(20 * time.Second); s.next(500*time.Millisecond) != ""; {
			if time.Now().After(deadline) {
				s.t.Fatalf("the pings go on although %s is wedged", what)
			}
		}
	}()
	s.Expect("WATCHDOG=1", "WATCHDOG=1")
}
