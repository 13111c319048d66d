package docker

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
)

func TestEndpointsChangeOneAtATime(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("Docker got %s %s during another change", r.Method, r.URL.Path)
	}))
	defer server.Close()
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	t.Setenv("DOCKER_CERT_PATH", "")
	api, err := connect()
	if err != nil {
		t.Fatal(err)
	}
	s := &survey{api: api}
	for name, change := range map[string]func(context.Context) error{
		"remove a container": func(ctx context.Context) error { return s.removeContainer(ctx, "node", "id") },
		"remove a network":   func(ctx context.Context) error { return s.removeNetwork(ctx, "network", "id") },
		"rewire":             func(ctx context.Context) error { return s.rewire(ctx, "node", "id") },
		"reboot":             func(ctx context.Context) error { return new(docker).Act(ctx, "id", provider.Reset) },
	} {
		err := changeEndpoints(t.Context(), func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			return change(ctx)
		})
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "waiting for Docker") {
			t.Errorf("%s: got %v, want it to wait for its turn", name, err)
		}
	}
}
