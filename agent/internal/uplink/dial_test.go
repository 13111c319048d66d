package uplink

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/muster/muster/internal/wire"
)

func TestTokenGoesToNoOtherServer(t *testing.T) {
	impostor := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the impostor got the token") }))
	impostor.Config.ErrorLog = log.New(io.Discard, "", 0)
	impostor.StartTLS()
	address, dialer := impostor.Listener.Addr().String(), Dialer{Roots: x509.NewCertPool}
	for _, want := range []wire.Cause{wire.CauseCertificate, wire.CauseNoRoute} {
		_, _, err := dialer.Enrol(t.Context(), []string{address}, wire.Enrolment{Token: "secret"})
		if cause, message := Explain(address, err); cause != want {
			t.Errorf("got %s (%s), want %s", cause, message, want)
		}
		impostor.Close()
	}
}

func TestCertificateOutOfDateMeansTheClock(t *testing.T) {
	err := &tls.CertificateVerificationError{Err: x509.CertificateInvalidError{Cert: &x509.Certificate{}, Reason: x509.Expired}}
	if cause, message := Explain("a:1", err); cause != wire.CauseClock {
		t.Errorf("got %s (%s)", cause, message)
	}
}
