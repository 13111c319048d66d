package session

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/yamldoc"
)

func tlsConfig(e *entry) (*tls.Config, error) {
	insecure, _ := yamldoc.Boolean(e.get("insecure")) // anything else means that TLS is verified
	verify, isBoolean := yamldoc.Boolean(e.get("verify"))
	config := &tls.Config{InsecureSkipVerify: insecure || e.get("insecure") == "1" || (isBoolean && !verify)} //nolint:gosec // the operator's choice

	authority := cmp.Or(os.Getenv("OS_CACERT"), e.get("cacert"))
	if authority == "" && !isBoolean {
		authority = e.get("verify") // which may also be the path of a CA
	}
	if authority != "" {
		pem, err := os.ReadFile(expandHome(authority))
		if err != nil {
			return nil, fmt.Errorf("cannot read its CA: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("its CA, %s, holds no PEM certificate: export it again", authority)
		}
	}

	cert, key := cmp.Or(os.Getenv("OS_CERT"), e.get("cert")), cmp.Or(os.Getenv("OS_KEY"), e.get("key"))
	if cert == "" && key != "" {
		return nil, errors.New("it has a client's key and no certificate: set cert, or OS_CERT")
	}
	if cert != "" {
		// One file may hold both.
		client, err := tls.LoadX509KeyPair(expandHome(cert), expandHome(cmp.Or(key, cert)))
		if err != nil {
			return nil, fmt.Errorf("cannot use its cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{client}
	}
	return config, nil
}

func expandHome(path string) string {
	rest, inHome := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); inHome && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}
