package client

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"github.com/muster/muster/internal/wire"
	"io"
	"os"
	"time"

	"github.com/muster/muster/internal/text"
)

const (
	contextVersion = 1
	maxContext     = 64 << 10
)

// Context is a context file, which "muster access add" prints. It has all that a remote user needs, and is a secret.
type Context struct {
	Version int `json:"version"`
	// Name, Role and Expires are for people. The daemon goes by its own record.
	Name    string    `json:"name"`
	Role    string    `json:"role"`
	Expires time.Time `json:"expires"`
	// Addresses has the host:port of each coordinator's API. They are tried in order.
	Addresses []string `json:"addresses"`
	// RootCA, Certificate and Key are in PEM.
	RootCA      string `json:"rootCA"`
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// LoadContext reads a context file.
func LoadContext(path string) (*Context, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the context file: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxContext+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the context file: %w", err)
	}
	c, err := parseContext(data)
	if err != nil {
		return nil, fmt.Errorf("cannot use the context file %s: %w", path, err)
	}
	return c, nil
}

const contextHint = "give the whole of what muster access add has printed"

func parseContext(data []byte) (*Context, error) {
	if len(data) > maxContext {
		return nil, fmt.Errorf("it is larger than %d KiB, the limit: %s", maxContext>>10, contextHint)
	}
	c := new(Context)
	saved, err := text.Saved(data)
	if err == nil {
		err = json.Unmarshal(saved, c)
	}
	// The decoder's message is left out, as it may quote the key.
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && int(syntax.Offset) < len(saved) {
		line := 1 + bytes.Count(saved[:syntax.Offset], []byte("\n"))
		return nil, fmt.Errorf("it is not JSON at line %d: look for a comment, or a comma too many or too few, or %s", line, contextHint)
	} else if err != nil || c.Version == 0 {
		return nil, errors.New("it is not one, or is cut short: " + contextHint)
	}
	if c.Version > contextVersion {
		return nil, fmt.Errorf("it has version %d, and this program reads version %d: use a newer muster", c.Version, contextVersion)
	}
	_, err = c.tlsConfig()
	return c, err
}

func (c *Context) tlsConfig() (*tls.Config, error) {
	roots := x509.NewCertPool()
	pair, err := tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key))
	switch {
	case err != nil:
		return nil, errors.New("its certificate or its key is damaged: " + contextHint)
	case !roots.AppendCertsFromPEM([]byte(c.RootCA)):
		return nil, errors.New("its rootCA is damaged: " + contextHint)
	case len(c.Addresses) == 0:
		return nil, errors.New("it has no addresses: add the HOST:PORT that muster serve has as --api")
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: roots, ServerName: wire.CoordinatorName,
		Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2"}}, nil
}
