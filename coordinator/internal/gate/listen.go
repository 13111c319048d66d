package gate

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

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
	choices := placesOf(spec)
	g.mu.Lock()
	defer g.mu.Unlock()
	_, err := firstThat(choices, func(p place) error {
		if len(g.inTheWay(p.bind)) > 0 {
			return nil
		}
		listener, err := bind(p.bind)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	return err
}

// Listen serves nodes at one of the spec's addresses, and returns that. Open uplinks are not disturbed.
func (g *Gate) Listen(spec *cluster.Spec) (string, error) {
	for _, address := range spec.CoordinatorAddresses() {
		host, _, _ := net.SplitHostPort(address)
		g.certificate.AddHost(host)
	}
	choices := placesOf(spec)
	g.mu.Lock()
	defer g.mu.Unlock()
	// It takes only one, so that another daemon on this machine finds its own free.
	if at := slices.IndexFunc(choices, func(p place) bool { return g.listeners[p.bind] != nil }); at >= 0 {
		return choices[at].address, nil
	}
	chosen, err := firstThat(choices, func(p place) error { return g.displace(p.bind) })
	return chosen.address, err
}

// firstThat returns the first place that works, or else why the first of all does not.
func firstThat(choices []place, works func(place) error) (_ place, failure error) {
	for _, p := range choices {
		err := works(p)
		if err == nil {
			return p, nil
		}
		failure = cmp.Or(failure, err)
	}
	return place{}, failure
}

// displace listens at an address, in the place of the gate's own listeners that are in the way.
func (g *Gate) displace(address string) error {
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
	if g.closed {
		return net.ErrClosed
	}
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
	return g.certificate.Fresh(g.state.CA, g.state.Period())
}

// Call connects to the address that nodes are given, and checks that this cluster's coordinator answers.
func (g *Gate) Call(ctx context.Context, spec *cluster.Spec) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/3)
	defer cancel()
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: g.state.CA.Roots(), ServerName: wire.CoordinatorName, MinVersion: tls.VersionTLS12}}
	conn, err := dialer.DialContext(ctx, "tcp", g.state.OwnAddress(spec))
	if err == nil {
		_ = conn.Close() // the handshake has shown all
	}
	return err
}

// CheckFree says whether a daemon that starts now could listen for the spec's nodes.
func CheckFree(spec *cluster.Spec) error { return new(Gate).Check(spec) }
