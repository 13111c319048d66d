package session

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestARedirectTakesNoSecretOutOfTLS(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); len(body) > 0 || r.Header.Get("X-Auth-Token") != "" {
			t.Errorf("%v and %q came in the clear", r.Header, body)
		}
	}))
	defer plain.Close()
	secure := httptest.NewTLSServer(http.RedirectHandler(plain.URL, http.StatusTemporaryRedirect))
	defer secure.Close()
	client := secure.Client()
	client.CheckRedirect = keepSecretsInTLS
	for want, body := range map[int]io.Reader{http.StatusOK: nil, http.StatusTemporaryRedirect: strings.NewReader("password")} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, secure.URL, body)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("X-Auth-Token", "token")
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("got status %d, want %d", response.StatusCode, want)
		}
	}
}

func TestAnAnswerCutShortIsTransientWhereTheCloudOffersHTTP2(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"servers": [`)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	response, err := (&http.Client{Transport: newTransport(&tls.Config{RootCAs: roots}, nil)}).Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.ReadAll(response.Body); !Transient(err) {
		t.Errorf("over %s the error is %v, which is not tried again", response.Proto, err)
	}
}
