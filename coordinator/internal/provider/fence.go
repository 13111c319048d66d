package provider

import (
	"context"
	"net"
)

// Fence fails once the daemon may no longer call the cloud, because a standby may have taken over. A nil Fence never does.
type Fence func() error

// Check is called just before each change.
func (f Fence) Check() error {
	if f == nil {
		return nil
	}
	return f()
}

// Dial is a net.Dialer's DialContext.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// Around returns a dial whose connections check the fence at each write. No earlier check would do, as the daemon may be
// frozen between that and the request.
func (f Fence) Around(dial Dial) Dial {
	if f == nil {
		return dial
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return fencedConn{conn, f}, nil
	}
}

type fencedConn struct {
	net.Conn
	fence Fence
}

func (c fencedConn) Write(data []byte) (int, error) {
	if err := c.fence(); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}
