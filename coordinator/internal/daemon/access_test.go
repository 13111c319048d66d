package daemon

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/api/handlers"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// team is a whole daemon with a remote port, and no cluster.
type team struct {
	*Daemon
	t     *testing.T
	local *client.Client
}

func startTeam(t *testing.T) team {
	hush(t)
	dir := t.TempDir()
	agent := filepath.Join(dir, "release")
	must(t, os.MkdirAll(filepath.Join(agent, runtime.GOARCH), 0o700))
	for _, name := range []string{"VERSION", filepath.Join(runtime.GOARCH, "muster-agent")} {
		must(t, os.WriteFile(filepath.Join(agent, name), []byte("1"), 0o600))
	}
	d, err := Start(Options{StateDir: dir, Agent: agent, API: "127.0.0.1:0"})
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return team{d, t, client.New(dir)}
}

// user returns a client with a new key, which is let in unless it has no role.
func (d team) user(name string, role api.Role, lifetime time.Duration) *client.Client {
	public, key, err := ed25519.GenerateKey(nil)
	must(d.t, err)
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, key)
	private, privateErr := x509.MarshalPKCS8PrivateKey(key)
	info, infoErr := x509.MarshalPKIXPublicKey(public)
	must(d.t, errors.Join(certificateErr, privateErr, infoErr))
	if role != "" {
		_, err := api.AddAccess.Call(d.t.Context(), d.local, api.AccessRequest{Name: name, Role: role, Key: wire.Fingerprint(info), Lifetime: setting.Duration(lifetime)})
		must(d.t, err)
	}
	remote, err := client.NewRemote(&client.Context{Addresses: []string{d.remote.Address}, RootCA: d.state().CA.Secrets().RootPEM(),
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))})
	must(d.t, err)
	return remote
}

// These are what a reader may use, and what only an admin may. They are written out so that no slip in a route can change them.
var (
	readersRoutes = []string{"GET /v1/status", "GET /v1/events", "GET /v1/nodes/{node}/why", "GET /v1/timeline", "GET /v1/hosts",
		"GET /v1/dns/{format}", "GET /v1/agents", "GET /v1/page", "GET /metrics", "POST /v1/refresh"}
	adminsRoutes = []string{"POST /v1/rotate", "POST /v1/backup", "GET /v1/access", "POST /v1/access/{name}", "POST /v1/access/{name}/revoke",
		"POST /v1/access/{name}/confirm"}
)

func TestEveryRouteWithEachRoleAndWithNone(t *testing.T) {
	d := startTeam(t)
	users := map[api.Role]*client.Client{"": d.user("stranger", "", 0)}
	for _, role := range api.Roles {
		users[role] = d.user(string(role), role, time.Hour)
	}
	anonymous := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: d.state().CA.Roots(), ServerName: wire.CoordinatorName}}}
	routes := d.leader.Load().api.(*handlers.Mux).Roles()
	for _, pattern := range slices.Concat(readersRoutes, adminsRoutes) {
		if _, served := routes[pattern]; !served {
			t.Errorf("%s is not served", pattern)
		}
	}
	for pattern, declared := range routes {
		if !slices.Contains(api.Roles, declared) {
			t.Errorf("%s declares no role", pattern)
		}
		method, path, _ := strings.Cut(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, "nobody"), " ")
		for role, want := range map[api.Role]error{
			"":           client.ErrDenied,
			api.Reader:   unless(slices.Contains(readersRoutes, pattern), client.ErrForbidden),
			api.Operator: unless(!slices.Contains(adminsRoutes, pattern), client.ErrForbidden),
			api.Admin:    nil,
		} {
			err := users[role].Stream(t.Context(), method, path, nil, func(io.Reader) error { return nil })
			refusal, refused := errors.AsType[*client.Error](err)
			if want == nil && refused && refusal.Status == http.StatusUnprocessableEntity {
				err = nil // it has come as far as its handler
			}
			if !errors.Is(err, want) {
				t.Errorf("%s with the role %q gave %v, want %v", pattern, role, err, want)
			}
		}
		request, err := http.NewRequestWithContext(t.Context(), method, "https://"+d.remote.Address+path, nil)
		must(t, err)
		response, err := anonymous.Do(request)
		must(t, errors.Join(err, response.Body.Close()))
		if response.StatusCode != http.StatusUnauthorized {
			t.Errorf("%s with no certificate gave %s", pattern, response.Status)
		}
	}
}

func unless(allowed bool, refusal error) error {
	if allowed {
		return nil
	}
	return refusal
}

func TestARouteThatDeclaresNoRoleLetsNobodyIn(t *testing.T) {
	for _, role := range append(api.Roles, "", "root") {
		if role.Covers("") || role.Covers("root") || (role.Covers(api.Reader) != slices.Contains(api.Roles, role)) {
			t.Errorf("%q covers too much", role)
		}
	}
}

// hold opens a stream that would last for a day, and returns when it is open. The channel gets its end.
func (d team) hold(user *client.Client) <-chan error {
	open, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- api.LockPlaybooks.Call(d.t.Context(), user, api.None{}, func(api.None) error {
			close(open)
			return nil
		})
	}()
	select {
	case <-open:
	case err := <-ended:
		ended <- err
	}
	return ended
}

func (d team) endsWith(ended <-chan error, says string) {
	d.t.Helper()
	select {
	case err := <-ended:
		if !errors.Is(err, client.ErrDenied) || !strings.Contains(err.Error(), says) {
			d.t.Errorf("it ended with %v, want %q", err, says)
		}
	case <-time.After(time.Minute):
		d.t.Fatalf("it is still open, want %q", says)
	}
}

func TestACredentialsOpenStreamEndsWithIt(t *testing.T) {
	for says, end := range map[string]func(team){
		"the credential of alice was revoked": func(d team) {
			_, err := api.RevokeAccess.Call(t.Context(), d.local, api.AccessName{Name: "alice"})
			must(t, err)
		},
		"it was reissued": func(d team) {
			again := alice
			again.Reissue = true
			_, err := api.AddAccess.Call(t.Context(), d.local, again)
			must(t, err)
		},
	} {
		d := startTeam(t)
		ended := d.hold(d.user("alice", api.Operator, time.Hour))
		if len(ended) > 0 {
			t.Fatal(<-ended)
		}
		end(d)
		d.endsWith(ended, says)
	}
	d := startTeam(t)
	d.endsWith(d.hold(d.user("alice", api.Operator, 2*time.Second)), "the credential of alice expired at")
}

func TestAReaderSeesNothingThatANodeHasPrinted(t *testing.T) {
	d := startTeam(t)
	d.state().Events.Add(client.Event{Kind: events.Daemon, Message: "its hook ran\nthe password is hunter2"})
	for role, sees := range map[api.Role]bool{api.Reader: false, api.Operator: true} {
		user := d.user(string(role), role, time.Hour)
		said, err := user.Call(t.Context(), http.MethodGet, "/v1/events", nil)
		if err != nil || !strings.Contains(string(said), "its hook ran") || strings.Contains(string(said), "hunter2") != sees {
			t.Errorf("the %s gets %s (%v)", role, said, err)
		}
		if page, err := api.Page.Call(t.Context(), user, api.None{}); err != nil || page.URL != "" {
			t.Errorf("the %s gets the page's key: %q (%v)", role, page.URL, err)
		}
	}
}

func TestAReadersRequestIsSmall(t *testing.T) {
	reader := startTeam(t).user("rea", api.Reader, time.Hour)
	_, err := reader.Call(t.Context(), http.MethodPost, "/v1/refresh", map[string]string{"padding": strings.Repeat("x", 64<<10)})
	if !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}
