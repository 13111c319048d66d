// Package etcd elects a cluster's leader with etcd's own election, and gives it the keys that only the leader may change.
package etcd

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"github.com/muster/muster/internal/dial"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

const (
	scheme      = "etcd://"
	defaultName = "default"
	defaultPort = "2379"
)

var (
	validName = text.NewPattern(`^[A-Za-z0-9][\w.-]{0,62}$`)
	validHost = text.NewPattern(`^[\w.:-]+$`)
)

// Config is what the flags of muster serve say of etcd.
type Config struct {
	// URL is etcd://HOST:PORT,... and then, where one etcd has several clusters, /NAME.
	URL string
	// These name PEM files.
	CA, Certificate, Key string
}

// place is a Config that has been checked.
type place struct {
	endpoints []string
	name      string
	// tls is nil for plain text.
	tls *tls.Config
}

func (p place) String() string { return scheme + strings.Join(p.endpoints, ",") + "/" + p.name }

func (c Config) check() (p place, err error) {
	const form = "write etcd://HOST:PORT,HOST:PORT,... and optionally /NAME"
	rest, found := strings.CutPrefix(c.URL, scheme)
	switch {
	case strings.Contains(rest, "@"): // it may hold a password, and is not quoted
		return p, errors.New("--store takes no user or password: pass --store-cert and --store-key")
	case !found:
		return p, fmt.Errorf("cannot use --store %q: %s", c.URL, form)
	}
	hosts, name, _ := strings.Cut(rest, "/")
	p.name = cmp.Or(strings.TrimSuffix(name, "/"), defaultName)
	if !validName.MatchString(p.name) {
		return p, fmt.Errorf("cannot use --store %q: %s, with the scheme once, and a name of letters, digits, dots and dashes", c.URL, form)
	}
	for member := range strings.SplitSeq(hosts, ",") {
		host, port := dial.Split(strings.TrimSpace(member), defaultPort)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || !validHost.MatchString(host) {
			return p, fmt.Errorf("cannot use %q in --store: %s", member, form)
		}
		p.endpoints = append(p.endpoints, net.JoinHostPort(host, port))
	}
	// The state holds the cluster's keys, so it crosses no network in the clear.
	if c.CA+c.Certificate+c.Key != "" || slices.ContainsFunc(p.endpoints, isRemote) {
		p.tls, err = c.tlsConfig()
	}
	return p, err
}

func isRemote(endpoint string) bool {
	host, _, _ := net.SplitHostPort(endpoint)
	ip, _ := netip.ParseAddr(host)
	return host != "localhost" && !ip.IsLoopback()
}

func (c Config) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		authorities, err := os.ReadFile(c.CA)
		if err == nil {
			authorities, err = text.Saved(authorities)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read --store-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s has no certificate in PEM: give --store-ca the CA that has signed etcd's", c.CA)
		}
	}
	if (c.Certificate == "") != (c.Key == "") {
		return nil, errors.New("--store-cert and --store-key go together: give both")
	} else if c.Certificate == "" {
		return config, nil
	}
	// Each connection reads the files, so that a renewed certificate needs no restart.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(c.Certificate, c.Key)
		if err != nil {
			return nil, fmt.Errorf("cannot use --store-cert and --store-key: %w", err)
		}
		return &pair, nil
	}
	_, err := config.GetClientCertificate(nil)
	return config, err
}
