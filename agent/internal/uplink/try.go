package uplink

import (
	"context"
	"crypto/tls"
)

// Try checks that this cluster's coordinator answers at an address. It goes no further than the handshake.
func (d Dialer) Try(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	dialer := tls.Dialer{NetDialer: d.netDialer(), Config: d.tlsConfig()}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close() // the handshake has shown all
	}
	return err
}
