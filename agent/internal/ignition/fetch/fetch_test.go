package fetch_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/vincent-petithory/dataurl"

	"github.com/muster/muster/agent/internal/ignition/fetch"
	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/wire"
)

func config(settings, files string) string {
	return fmt.Sprintf(`{"ignition": {"version": "3.4.0"%s}, "storage": {"files": [%s]}}`, settings, files)
}

func pack(data []byte) string {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return packed.String()
}

// site serves pages by path, with URL in them standing for its own address. A page "-> X" redirects.
func site(t *testing.T, pages map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, found := pages[r.URL.Path]
		switch target, redirects := strings.CutPrefix(page, "-> "); {
		case r.URL.Path == "/token":
			_, _ = io.WriteString(w, "token="+r.Header.Get("X-Token"))
		case r.URL.Path == "/silent":
			<-r.Context().Done()
		case r.URL.Path == "/busy":
			http.Error(w, "SECRET", http.StatusServiceUnavailable)
		case redirects:
			http.Redirect(w, r, target, http.StatusFound)
		case !found:
			http.NotFound(w, r)
		default:
			_, _ = io.WriteString(w, strings.ReplaceAll(page, "URL/", "http://"+r.Host+"/"))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func expect(t *testing.T, source fetch.Source, want map[string]string) *fetch.Bundle {
	t.Helper()
	bundle, err := fetch.Load(t.Context(), source, fetch.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for name, contents := range want {
		if got := string(bundle.Files[name].Data); got != contents || len(bundle.Files) != len(want) {
			t.Errorf("%s of %d files is %q, want %q of %d", name, len(bundle.Files), got, contents, len(want))
		}
	}
	return bundle
}

func TestChainsResolveDepthFirst(t *testing.T) {
	file := func(name, data string) string {
		return fmt.Sprintf(`{"path": %q, "contents": {"source": "data:,%s"}}`, name, data)
	}
	url := site(t, map[string]string{
		"/top":    config(`, "config": {"replace": {"source": "URL/parent"}}`, `{"path": "/dropped", "contents": {"source": "s3://b/k"}}`),
		"/parent": config(`, "config": {"merge": [{"source": "URL/first"}, {"source": "URL/second"}]}`, file("/a", "parent")+","+file("/p", "parent")),
		"/first":  config(`, "config": {"merge": [{"source": "URL/inner"}]}`, file("/a", "first")),
		"/inner":  config("", file("/a", "inner")+","+file("/b", "inner")),
		"/second": `{"ignition": {"version": "2.2.0"}, "storage": {"files": [{"filesystem": "root", "path": "/b", "contents": {"source": "data:,second"}}]}}`,
	})
	if !expect(t, fetch.Source{URL: url + "/top"}, map[string]string{"/p": "parent", "/a": "inner", "/b": "second"}).Foreign {
		t.Error("a config from a web server is not foreign")
	}
}

func TestFilesAreDecompressedVerifiedAndSentHeaders(t *testing.T) {
	url := site(t, map[string]string{"/packed": pack([]byte("plain")), "/moved": "-> /token"})
	data := config("", fmt.Sprintf(`
		{"path": "/a", "contents": {"source": "%s/packed", "compression": "gzip", "verification": {"hash": "sha256-%x"}}},
		{"path": "/b", "contents": {"source": "%[1]s/token", "httpHeaders": [{"name": "X-Token", "value": "t"}]}},
		{"path": "/c", "contents": {"source": "%[1]s/moved", "httpHeaders": [{"name": "X-Token", "value": "t"}]}}`, url, sha256.Sum256([]byte("plain"))))
	if expect(t, fetch.Source{Data: []byte(data)}, map[string]string{"/a": "plain", "/b": "token=t", "/c": "token="}).Foreign {
		t.Error("remote files made the config foreign")
	}
}

func TestTheConfigsProxyIsUsed(t *testing.T) {
	proxy := site(t, map[string]string{"/file": "via URL/"})
	data := config(fmt.Sprintf(`, "proxy": {"httpProxy": %q}`, proxy), `{"path": "/a", "contents": {"source": "http://origin.invalid/file"}}`)
	expect(t, fetch.Source{Data: []byte(data)}, map[string]string{"/a": "via http://origin.invalid/"})
}

func TestTheProxyOfAReplacedConfigEndsWithIt(t *testing.T) {
	files := config("", `{"path": "/a", "contents": {"source": "http://origin.invalid/file"}}`)
	inner := site(t, map[string]string{"/new": files, "/file": "by the replaced config's proxy"})
	replaced := config(fmt.Sprintf(`, "proxy": {"httpProxy": %q}, "config": {"replace": {"source": "http://origin.invalid/new"}}`, inner), "")
	outer := site(t, map[string]string{"/replaced": replaced, "/file": "by the parent's proxy"})
	parent := config(fmt.Sprintf(`, "proxy": {"httpProxy": %q}, "config": {"merge": [{"source": "http://origin.invalid/replaced"}]}`, outer), "")
	expect(t, fetch.Source{Data: []byte(parent)}, map[string]string{"/a": "by the parent's proxy"})
}

func TestFailuresAreNamedWithoutSecrets(t *testing.T) {
	if testing.Short() {
		t.Skip("sends 32 MiB, and waits for real time limits")
	}
	url := site(t, map[string]string{
		"/self": config(`, "config": {"merge": [{"source": "URL/self"}]}`, ""), "/round": "-> /round", "/plain": "SECRET",
		"/huge": strings.Repeat(" ", ignconfig.MaxSize+1), "/bomb": pack(make([]byte, ignconfig.MaxSize+1)),
	})
	secure := httptest.NewTLSServer(http.RedirectHandler(url+"/plain", http.StatusFound))
	defer secure.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	merging := func(resource string) string { return `, "config": {"merge": [{"source": "` + resource + `}]}` }
	for _, c := range []struct {
		settings, want string
		temporary      bool
	}{
		{merging(url + `/self"`), "more than 10 deep", false},
		{merging(url + `/round"`), "there were more than 10", false},
		{merging(url + `/huge"`), "larger than the limit of 32 MiB", false},
		{merging(url + `/bomb", "compression": "gzip"`), "larger than the limit of 32 MiB", false},
		{merging(url + `/plain"`), "/plain: cannot read the Ignition config", false},
		{merging(url + `/plain", "verification": {"hash": "sha256-` + strings.Repeat("0", 64) + `"}`), "sha256 hash is not the one", false},
		{merging(strings.Replace(url, "//", "//user:SECRET@", 1) + `/none?key=SECRET"`), url + "/none: it answered 404", false},
		{merging(url + `/token", "httpHeaders": [{"name": "X-Token", "value": "SECRET\n"}]`), "httpHeaders.0.value: must be one line", false},
		{merging(url + `/token", "httpHeaders": [{"name": "X-Token: SECRET", "value": "t"}]`), "httpHeaders.0.name: is not a header's name", false},
		{merging(url + `/busy"`), "it answered 503", true},
		{merging(url+`/silent?key=SECRET"`) + `, "timeouts": {"httpResponseHeaders": 1}`, "no answer in time", true},
		{merging(url+`/silent"`) + `, "timeouts": {"httpTotal": 1}`, "took more than 1s", true},
		{merging(`data:,SECRET"`), "its data URL: cannot read", false},
		{merging(secure.URL+`"`) + `, "security": {"tls": {"certificateAuthorities": [{"source": "` + dataurl.EncodeBytes(ca) + `"}]}}`, "from https to plain http", false},
		{`, "security": {"tls": {"certificateAuthorities": [{"source": "data:,SECRET"}]}}`, "holds no PEM certificate", false},
	} {
		_, err := fetch.Load(t.Context(), fetch.Source{Data: []byte(config(c.settings, ""))}, fetch.Options{})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "SECRET") || fetch.Temporary(err) != c.temporary {
			t.Errorf("%.100s gave %v (temporary: %t), want %q", c.settings, err, fetch.Temporary(err), c.want)
		}
	}
}

func TestATunnelAndItsProxyAreEachVerified(t *testing.T) {
	origin := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "tunnelled") }))
	defer origin.Close()
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", origin.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	defer proxy.Close()
	// Both have httptest's certificate, for example.com and 127.0.0.1. Should the proxy be skipped, the names lead nowhere.
	options := fetch.Options{
		CA:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw}),
		Node: &fetch.Node{Hosts: []wire.HostsEntry{{Address: netip.MustParseAddr("127.20.0.9"), Names: []string{"example.com", "other.test"}}}},
	}
	load := func(name string) (*fetch.Bundle, error) {
		data := config(fmt.Sprintf(`, "proxy": {"httpsProxy": %q}`, proxy.URL), `{"path": "/a", "contents": {"source": "https://`+name+`/"}}`)
		return fetch.Load(t.Context(), fetch.Source{Data: []byte(data)}, options)
	}
	if bundle, err := load("example.com"); err != nil || string(bundle.Files["/a"].Data) != "tunnelled" {
		t.Errorf("got %v, %v", bundle, err)
	}
	if _, err := load("other.test"); err == nil || !strings.Contains(err.Error(), "certificate is the wrong one") {
		t.Errorf("a certificate for another name gave %v", err)
	}
}
