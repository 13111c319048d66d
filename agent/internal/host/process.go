package host

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/muster/muster/internal/unixsock"
	"github.com/muster/muster/internal/wire"
)

// NewProcess returns a node that is only a directory and the loopback addresses that it was given.
func NewProcess(root string, addresses []netip.Addr) Host { return process{root, addresses} }

type process struct {
	root      string
	addresses []netip.Addr
}

func (process) Kind() wire.HostKind { return wire.Process }
func (p process) Root() string      { return p.root }
func (process) Has(string) bool     { return false }

func (process) Run(_ context.Context, command Command) error {
	return fmt.Errorf("cannot run %s: %w", command.Name, ErrConfined)
}

func (process) Systemd(context.Context) (Systemd, error) {
	return nil, fmt.Errorf("cannot reach systemd: %w", ErrConfined)
}

func (p process) Addresses() ([]Address, error) {
	addresses := make([]Address, len(p.addresses))
	for i, address := range p.addresses {
		addresses[i] = Address{Prefix: netip.PrefixFrom(address, 8), Interface: "lo"}
	}
	return addresses, nil
}

func (process) WatchAddresses(ctx context.Context, changed func()) error {
	changed()
	<-ctx.Done()
	return ctx.Err()
}

func (p process) DialDocker(ctx context.Context) (net.Conn, error) {
	path, err := Path(p, dockerSocket)
	if err != nil {
		return nil, err
	}
	return unixsock.Dial(ctx, path)
}
