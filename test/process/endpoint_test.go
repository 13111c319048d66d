package process

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/test/harness"
)

func selfSigned(t *testing.T, host string) (*tls.Certificate, string) {
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(host)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	must(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestFaultyEndpoint(t *testing.T) {
	f := start(t)
	const name = "demo-worker-0"
	host := f.primary + ".1"
	right, ca := selfSigned(t, host)
	wrong, _ := selfSigned(t, host)
	f.Write("ca.pem", ca)
	f.Apply(f.file("roles: [{name: Worker, kind: worker, count: 1, ignition: {url: 'https://%s:22623/config/worker', caFile: ca.pem, timeout: 2s}}]", host),
		"--no-wait")
	names := func(cause string) {
		t.Helper()
		f.Eventually("why says "+cause, func() error {
			if finding := f.Why(name).Finding; !strings.Contains(finding.Message, cause) {
				return fmt.Errorf("it says %+v", finding)
			}
			return nil
		})
		for _, path := range []string{"etc/kind", "etc/systemd"} {
			if _, err := os.Lstat(f.path(name, path)); !os.IsNotExist(err) {
				t.Fatalf("%s exists before a good config has come (%v)", path, err)
			}
		}
	}
	names("connection refused")
	harness.Contains(t, f.AwaitPhase(name, "failed").Reason, "still trying")

	var fault atomic.Value
	fault.Store("certificate")
	listener, err := tls.Listen("tcp", host+":22623", &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if fault.Load() == "certificate" {
			return wrong, nil
		}
		return right, nil
	}})
	must(t, err)
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		body := config("worker")
		switch fault.Load() {
		case "500":
			w.WriteHeader(http.StatusInternalServerError)
		case "half":
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			fmt.Fprint(w, body[:len(body)/2])
		case "invalid":
			fmt.Fprint(w, "<html>\x1b[2J")
		default:
			fmt.Fprint(w, body)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	for _, stage := range [][2]string{{"certificate", "certificate"}, {"500", "500"}, {"half", "cut short"}, {"invalid", "JSON"}} {
		fault.Store(stage[0])
		names(stage[1])
	}
	fault.Store("none")
	f.AwaitPhase(name, "ready")
	must(t, equal(f.read(name, "etc/kind"), "worker"))
}
