//go:build real

package userdata

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/internal/wire"
)

// standIn tells systemd that it is ready, and then starts a unit that comes after the boot's last targets.
const standIn = `#!/usr/bin/python3
import os, signal, socket, subprocess
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
with open("/run/systemd/system/late.service", "w") as unit:
    unit.write("[Unit]\nWants=network-online.target\nAfter=multi-user.target network-online.target cloud-final.service\n"
               "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n")
subprocess.run(["systemctl", "start", "late.service"], check=True)
signal.pause()
`

var standInSHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(standIn)))

// issue returns a certificate that is valid for a day. With no parent, it is a root.
func issue(t *testing.T, parent *tls.Certificate, name string, from time.Time) *tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: from, NotAfter: from.Add(24 * time.Hour), BasicConstraintsValid: true, IsCA: parent == nil,
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	} else {
		template.IPAddresses = []net.IP{net.ParseIP(name)}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func asPEM(certificate *tls.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw}))
}

// answer is what the test's coordinator gives for the agent.
type answer struct {
	certificate *tls.Certificate
	status      int
	body        string
}

func serve(t *testing.T, address string, current *atomic.Pointer[answer]) {
	listener, err := tls.Listen("tcp", address, &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load().certificate, nil },
	})
	must(t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+wire.AgentPath+standInSHA256, func(w http.ResponseWriter, _ *http.Request) {
		a := current.Load()
		w.WriteHeader(a.status)
		_, _ = io.WriteString(w, a.body)
	})
	server := &http.Server{Handler: mux, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}
