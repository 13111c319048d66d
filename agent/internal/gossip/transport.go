package gossip

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/muster/muster/internal/retry"
)

const (
	// maxPacket is above what any member sends.
	maxPacket = 8 << 10
	// packetBacklog is the kernel's buffer that memberlist asks for. Linux cuts it to its own limit.
	packetBacklog = 2 << 20
)

// sockets is UDP and TCP on one address. memberlist's own transport allocates 64 kB for each packet,
// which in a heap as small as the agent's means a garbage collection every few packets.
type sockets struct {
	address netip.AddrPort
	udp     *net.UDPConn
	tcp     *net.TCPListener
	packets chan *memberlist.Packet
	streams chan net.Conn
	stop    func()
	readers sync.WaitGroup
}

func listen(address netip.AddrPort) (*sockets, error) {
	tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	_ = udp.SetReadBuffer(packetBacklog) // a smaller one only loses more packets in a storm
	ctx, stop := context.WithCancel(context.Background())
	s := &sockets{address: address, udp: udp, tcp: tcp, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn), stop: stop}
	buffer := make([]byte, maxPacket)
	s.readers.Go(func() {
		forward(ctx, s.packets, func() (*memberlist.Packet, error) {
			size, from, err := udp.ReadFrom(buffer)
			return &memberlist.Packet{Buf: bytes.Clone(buffer[:size]), From: from, Timestamp: time.Now()}, err
		})
	})
	s.readers.Go(func() { forward(ctx, s.streams, tcp.Accept) })
	return s, nil
}

// forward passes on what next returns, until ctx ends. memberlist reads until the transport has shut down.
func forward[T any](ctx context.Context, to chan<- T, next func() (T, error)) {
	for backoff := (retry.Backoff{First: 5 * time.Millisecond, Max: time.Second}); ; {
		if value, err := next(); err == nil {
			backoff.Reset()
			to <- value
		} else if backoff.Wait(ctx) != nil {
			return
		}
	}
}

func (s *sockets) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return s.address.Addr().AsSlice(), int(s.address.Port()), nil
}

func (s *sockets) WriteTo(packet []byte, address string) (time.Time, error) {
	to, err := netip.ParseAddrPort(address)
	if err == nil {
		_, err = s.udp.WriteToUDPAddrPort(packet, to)
	}
	return time.Now(), err
}

func (s *sockets) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	return net.DialTimeout("tcp", address, timeout)
}

func (s *sockets) PacketCh() <-chan *memberlist.Packet { return s.packets }
func (s *sockets) StreamCh() <-chan net.Conn           { return s.streams }

func (s *sockets) Shutdown() error {
	s.stop()
	defer s.readers.Wait()
	return errors.Join(s.udp.Close(), s.tcp.Close())
}
