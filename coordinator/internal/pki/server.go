package pki

import (
	"crypto/tls"
	"slices"
	"sync"
)

// ServerCertificate is the certificate of one of the coordinator's ports. Its zero value is ready, and safe for concurrent use.
type ServerCertificate struct {
	mu    sync.Mutex
	hosts []string
	// held is nil until a handshake needs one for the hosts.
	held *tls.Certificate
}

// AddHost has it name one more host.
func (c *ServerCertificate) AddHost(host string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.hosts, host) {
		c.hosts, c.held = append(c.hosts, host), nil
	}
}

// Fresh returns it, and makes another first if that is due.
func (c *ServerCertificate) Fresh(a *Authority, p Period) (_ *tls.Certificate, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil || a.Due(TermOf(c.held.Leaf), p) {
		c.held, err = a.ServerCertificate(c.hosts, p)
	}
	return c.held, err
}
