package gate

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// bindAddress returns where to listen: coordinator.listen, else the address itself where it is one of this machine's, else everywhere.
func bindAddress(spec *cluster.Spec) string {
	host, port, _ := net.SplitHostPort(spec.CoordinatorAddress())
	if listen := spec.Coordinator.Listen; listen != "" {
		if _, _, err := net.SplitHostPort(listen); err == nil {
			return listen
		}
		return net.JoinHostPort(strings.Trim(listen, "[]"), port)
	}
	if ip, err := netip.ParseAddr(host); err != nil || ((spec.Provider.OpenStack != nil || spec.Provider.None != nil) && !isLocal(ip)) {
		host = ""
	}
	return net.JoinHostPort(host, port)
}

func isLocal(ip netip.Addr) bool {
	addresses, _ := net.InterfaceAddrs()
	return ip.IsLoopback() || slices.ContainsFunc(addresses, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == ip
	})
}

// bind listens even where the address does not exist yet, as on a Docker network that the plan is about to make.
func bind(address string) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
		var err error
		return errors.Join(conn.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_FREEBIND, 1) }), err)
	}}
	listener, err := config.Listen(context.Background(), "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("cannot listen for nodes on %s: %w: stop what holds the port, or give coordinator.address another; "+
			"each cluster on this machine needs its own, written as HOST:PORT", address, syscall.EADDRINUSE)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen for nodes: %w: check coordinator.address and coordinator.listen", err)
	}
	return listener, nil
}

// inTheWay returns the gate's own listeners that keep it from binding address.
func (g *Gate) inTheWay(address string) (own []string) {
	host, port, _ := net.SplitHostPort(address)
	anywhere := func(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
	for other := range g.listeners {
		if otherHost, otherPort, _ := net.SplitHostPort(other); port == otherPort && (host == otherHost || anywhere(host) || anywhere(otherHost)) {
			own = append(own, other)
		}
	}
	return own
}

// Check says whether Listen would succeed, and changes nothing.
func (g *Gate) Check(spec *cluster.Spec) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	address := bindAddress(spec)
	if len(g.inTheWay(address)) > 0 {
		return nil
	}
	listener, err := bind(address)
	if err != nil {
		return err
	}
	return listener.Close()
}

// Listen serves nodes at the spec's address. Open uplinks are not disturbed.
func (g *Gate) Listen(spec *cluster.Spec) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if host, _, _ := net.SplitHostPort(spec.CoordinatorAddress()); !slices.Contains(g.hosts, host) {
		g.hosts, g.certificate = append(g.hosts, host), nil
	}

	address := bindAddress(spec)
	if g.listeners[address] != nil {
		return nil
	}
	displaced := g.inTheWay(address)
	for _, other := range displaced {
		g.listeners[other].Close()
		delete(g.listeners, other)
	}
	err := g.serve(address)
	if err != nil {
		for _, other := range displaced {
			err = errors.Join(err, g.serve(other))
		}
	}
	return err
}

func (g *Gate) serve(address string) error {
	listener, err := bind(address)
	if err != nil {
		return err
	}
	g.listeners[address] = listener
	slog.Info("listening for nodes", "address", address)
	secure := tls.NewListener(listener, &tls.Config{
		MinVersion: tls.VersionTLS12, // curl on RHEL 7
		// The handshake proves the key, and the roster looks it up. That outlasts a certificate's end, and its issuer's.
		ClientAuth:     tls.RequestClientCert,
		GetCertificate: g.freshCertificate,
		// No agent resumes a session.
		SessionTicketsDisabled: true,
	})
	go func() { _ = g.server.Serve(secure) }() // ends when the listener is closed
	return nil
}

func (g *Gate) freshCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	ca, period := g.state.CA, g.state.Period()
	g.mu.Lock()
	held, hosts := g.certificate, g.hosts
	g.mu.Unlock()
	if held != nil && !ca.Due(pki.TermOf(held.Leaf), period) {
		return held, nil
	}
	fresh, err := ca.ServerCertificate(hosts, period)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil && len(hosts) == len(g.hosts) {
		g.certificate = fresh
	}
	return fresh, err
}

// Call connects to the address that nodes are given, and checks that this cluster's coordinator answers.
func (g *Gate) Call(ctx context.Context, spec *cluster.Spec) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/3)
	defer cancel()
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: g.state.CA.Roots, ServerName: wire.CoordinatorName, MinVersion: tls.VersionTLS12}}
	conn, err := dialer.DialContext(ctx, "tcp", spec.CoordinatorAddress())
	if err == nil {
		_ = conn.Close() // the handshake has shown all
	}
	return err
}

// CheckFree says whether a daemon that starts now could listen for the spec's nodes.
func CheckFree(spec *cluster.Spec) error { return new(Gate).Check(spec) }
