package uplink

import (
	"context"
	"crypto/tls"
	"net/http"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/wire"
)

// Open makes one attempt to open the uplink. A refusal is a *wire.Refusal.
func (d Dialer) Open(ctx context.Context, address string, certificate tls.Certificate) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	own := wire.SayProtocols(http.Header{})
	//nolint:bodyclose // the library closes it, and keeps its start in memory
	conn, response, err := websocket.Dial(ctx, "https://"+address+wire.UplinkPath, &websocket.DialOptions{HTTPClient: d.client(certificate), HTTPHeader: own})
	if response != nil && response.StatusCode == http.StatusForbidden {
		return nil, failure(response)
	} else if err != nil {
		return nil, err
	}
	if refusal := wire.CheckProtocols(own, response.Header); refusal != nil {
		_ = conn.CloseNow()
		return nil, refusal
	}
	return conn, nil
}
