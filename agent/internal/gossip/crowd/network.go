package crowd

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// socketBuffer is how many packets wait for a reader before more are dropped.
const socketBuffer = 256

var errUnreachable = errors.New("the other side does not answer")

// network has no delay, and loses only what crosses a split. Its ports are all made before any is used.
type network struct {
	ports map[string]*port
	split atomic.Bool
	// sent counts bytes, and dialled connections.
	sent, dialled atomic.Int64
}

// port is a memberlist.Transport.
type port struct {
	*network
	address netip.AddrPort
	side    int
	packets chan *memberlist.Packet
	streams chan net.Conn
	closed  chan struct{}
}

func (n *network) open(address netip.AddrPort, side int) *port {
	p := &port{n, address, side, make(chan *memberlist.Packet, socketBuffer), make(chan net.Conn), make(chan struct{})}
	n.ports[address.String()] = p
	return p
}

func (p *port) reach(address string) *port {
	if other := p.ports[address]; other != nil && (other.side == p.side || !p.split.Load()) {
		return other
	}
	return nil
}

func (p *port) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return p.address.Addr().AsSlice(), int(p.address.Port()), nil
}

func (p *port) WriteTo(data []byte, address string) (time.Time, error) {
	p.sent.Add(int64(len(data)))
	if other := p.reach(address); other != nil {
		select {
		case other.packets <- &memberlist.Packet{Buf: slices.Clone(data), From: net.UDPAddrFromAddrPort(p.address), Timestamp: time.Now()}:
		default:
		}
	}
	return time.Now(), nil
}

func (p *port) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	p.dialled.Add(1)
	var accept chan net.Conn
	if other := p.reach(address); other != nil {
		accept = other.streams
	}
	near, far := net.Pipe()
	select {
	case accept <- counted{far, &p.sent}:
		return counted{near, &p.sent}, nil
	case <-time.After(timeout):
	case <-p.closed:
	}
	return nil, errUnreachable
}

func (p *port) PacketCh() <-chan *memberlist.Packet { return p.packets }
func (p *port) StreamCh() <-chan net.Conn           { return p.streams }

func (p *port) Shutdown() error {
	close(p.closed)
	return nil
}

type counted struct {
	net.Conn
	sent *atomic.Int64
}

func (c counted) Write(data []byte) (int, error) {
	c.sent.Add(int64(len(data)))
	return c.Conn.Write(data)
}
