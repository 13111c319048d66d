package gate

import (
	"context"
	"crypto/tls"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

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
