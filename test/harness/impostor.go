package harness

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/wire"
)

// Impostor has all that root can read on one process node of the test's cluster.
type Impostor struct {
	c      *Cluster
	Config wire.AgentConfig
	wire.Identity
	Key     ed25519.PrivateKey
	Chain   [][]byte
	Keyring wire.Keyring
}

// Impersonate reads a node's files.
func (c *Cluster) Impersonate(node string) *Impostor {
	c.T.Helper()
	i := &Impostor{c: c}
	type stored struct{ Data any }
	for path, into := range map[string]any{
		wire.AgentConfigPath:                  &i.Config,
		wire.AgentStateDir + "/identity.json": &stored{i},
		wire.AgentStateDir + "/keyring.json":  &stored{&i.Keyring},
	} {
		data, err := os.ReadFile(filepath.Join(c.StateDir, "nodes", node, path))
		if err == nil {
			err = json.Unmarshal(data, into)
		}
		if err != nil {
			c.T.Fatal(err)
		}
	}
	return i
}

// Certificate returns the node's.
func (i *Impostor) Certificate() tls.Certificate {
	return tls.Certificate{Certificate: i.Chain, PrivateKey: i.Key}
}

// TLS shows the node's certificate, and verifies the server under one of wire's names.
func (i *Impostor) TLS(serverName string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(i.Config.RootCA))
	return &tls.Config{RootCAs: roots, ServerName: serverName,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(i.Certificate()), nil }}
}

func (i *Impostor) client(serverName string) *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: i.TLS(serverName), DisableKeepAlives: true}}
}

// Request returns the status and the body of the answer, or else the error.
func (i *Impostor) Request(serverName, method, url, body string) string {
	ctx, cancel := context.WithTimeout(i.c.T.Context(), i.c.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	response, err := i.client(serverName).Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // the caller checks it
	return fmt.Sprintf("%d %s", response.StatusCode, answer)
}

// Dial opens an uplink to the coordinator at an address, until the test ends.
func (i *Impostor) Dial(address string) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(i.c.T.Context(), i.c.Patience)
	defer cancel()
	//nolint:bodyclose // Dial closes it
	conn, _, err := websocket.Dial(ctx, "https://"+address+wire.UplinkPath,
		&websocket.DialOptions{HTTPClient: i.client(wire.CoordinatorName), HTTPHeader: wire.SayProtocols(http.Header{})})
	if err == nil {
		i.c.T.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, err
}

// Sign signs a summary with the node's key, in anyone's name.
func (i *Impostor) Sign(summary wire.Summary, as wire.Identity) []byte {
	i.c.T.Helper()
	signed, err := summary.Sign(i.Config.ClusterID, as, i.Key)
	if err != nil {
		i.c.T.Fatal(err)
	}
	return signed
}
