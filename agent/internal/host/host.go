// Package host is the agent's way to the machine.
package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// Host is the machine that facts and steps act on.
type Host interface {
	Kind() wire.HostKind
	// Root is "/", or a process node's directory. Every path is taken below it.
	Root() string
	// Run returns once the program has ended. A process node runs nothing.
	Run(ctx context.Context, command Command) error
	// Has says whether Run would find the program.
	Has(program string) bool
	// Addresses returns the addresses of every interface.
	Addresses() ([]Address, error)
	// WatchAddresses calls changed once it is listening, and again whenever Addresses may have changed.
	// It returns when ctx ends or changes may have been missed.
	WatchAddresses(ctx context.Context, changed func()) error
	// Systemd makes a connection that lasts until it is closed or ctx ends. A process node has none.
	Systemd(ctx context.Context) (Systemd, error)
	// DialDocker connects to Docker if it runs. It never starts a stopped one through socket activation.
	DialDocker(ctx context.Context) (net.Conn, error)
}

// ErrConfined is a process node's answer to what would reach outside its root.
var ErrConfined = errors.New("a process node has only its directory")

const dockerSocket = "/var/run/docker.sock"

// Command is a program and its arguments. No shell reads them.
type Command struct {
	Name string
	Args []string
	// Env is added to the agent's own.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Grace is how long it has between SIGTERM and SIGKILL, when its context ends. With none it gets only the latter.
	Grace time.Duration
}

// Address is one address of an interface.
type Address struct {
	Prefix    netip.Prefix
	Interface string
	// Extra is set on an address that the kernel ranks below another: a secondary, an alias, a deprecated or a temporary one.
	Extra bool
	// Leased is set when the address has a lifetime, as one from DHCP does.
	Leased bool
}

// Output runs a program in the C locale and returns what it printed. An error ends with the program's complaint.
func Output(ctx context.Context, h Host, name string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	err := h.Run(ctx, Command{Name: name, Args: args, Env: []string{"LC_ALL=C"}, Stdout: &stdout, Stderr: &stderr})
	if complaint := text.Tail(stderr.String(), 3); err != nil && len(complaint) > 0 {
		err = fmt.Errorf("%w: %s", err, strings.Join(complaint, " "))
	}
	return stdout.String(), err
}

// ExitCode returns the status of the program behind an error from Run, or -1 if it did not exit by itself.
func ExitCode(err error) int {
	var exit interface{ ExitCode() int }
	switch {
	case err == nil:
		return 0
	case errors.As(err, &exit):
		return exit.ExitCode()
	}
	return -1
}
