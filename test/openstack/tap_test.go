//go:build real

package openstack

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

// cloudHost has the lab's APIs.
const cloudHost = "10.213.0.2"

// tap is the HTTP proxy between one daemon and the cloud.
type tap struct {
	url string

	mu    sync.Mutex
	calls []string
	// atCreate is called once Nova has taken the next server, before the daemon hears of that.
	atCreate func()
}

func newTap(t *testing.T) *tap {
	p := &tap{}
	forward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(r *http.Response) error {
			p.mu.Lock()
			defer p.mu.Unlock()
			if r.Request.Method == http.MethodPost && strings.HasSuffix(r.Request.URL.Path, "/servers") && p.atCreate != nil {
				p.atCreate()
				p.atCreate = nil
			}
			return nil
		}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Hostname() != cloudHost {
			http.Error(w, "that is not the lab", http.StatusForbidden)
			return
		}
		p.mu.Lock()
		p.calls = append(p.calls, r.Method+" "+r.URL.Path)
		p.mu.Unlock()
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// carry has a daemon that is yet to start use the tap.
func (p *tap) carry(daemon *harness.Cluster) {
	daemon.Env = append(daemon.Env, "HTTP_PROXY="+p.url, "http_proxy="+p.url, "NO_PROXY=", "no_proxy=")
}

// take returns the calls since it last did.
func (p *tap) take() (calls []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls, p.calls = p.calls, nil
	return calls
}

// stopAtCreate freezes a daemon with a server made, and its answer on the way.
func (p *tap) stopAtCreate(daemon *harness.Cluster, begin func()) {
	stopped, pid := make(chan error, 1), daemon.DaemonPID()
	p.mu.Lock()
	p.atCreate = func() { stopped <- syscall.Kill(pid, syscall.SIGSTOP) }
	p.mu.Unlock()
	begin()
	daemon.Eventually("Nova has taken a server", func() error {
		select {
		case err := <-stopped:
			return err
		default:
			return os.ErrNotExist
		}
	})
}
