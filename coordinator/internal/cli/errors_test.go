package cli

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/coordinator/internal/daemon"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/pkg/client"
)

func TestEachKindOfRefusalReachesTheCaller(t *testing.T) {
	s := newCloudSite(t)
	ctx, muster := t.Context(), client.New(s.dir)
	kinds := []client.Kind{client.ErrInvalid, client.ErrNotFound, client.ErrNoCluster, client.ErrConflict,
		client.ErrConsentNeeded, client.ErrRestored, client.ErrUnavailable, client.ErrStore}
	refused := func(want client.Kind, status int, err error) {
		t.Helper()
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != status {
			t.Fatalf("got %v, want a refusal with status %d", err, status)
		}
		for _, kind := range kinds {
			if errors.Is(err, kind) != (kind == want) {
				t.Errorf("errors.Is(%q, %s) = %t", err, kind, kind != want)
			}
		}
	}
	const refusal = http.StatusUnprocessableEntity

	_, err := muster.Call(ctx, http.MethodPost, "/v1/plans", map[string]int{"unknown": 1})
	refused(client.ErrInvalid, http.StatusBadRequest, err)
	_, err = muster.Call(ctx, http.MethodGet, "/v1/events?last=-1", nil)
	refused(client.ErrInvalid, refusal, err)
	_, err = muster.Call(ctx, http.MethodGet, "/v1/unknown", nil)
	refused("", http.StatusNotFound, err)
	_, err = s.try("config")
	refused(client.ErrNoCluster, refusal, err)

	file := s.writeWorkers(1, "")
	s.run("apply", "-f", file, "--yes", "--no-wait")
	_, err = muster.Call(ctx, http.MethodPost, "/v1/plans", map[string]any{"scale": map[string]string{"role": "w"}})
	refused(client.ErrInvalid, http.StatusBadRequest, err)
	s.says(err.Error(), "needs a count")
	for _, request := range []client.PlanRequest{{Remove: []string{"none"}}, {Replace: []string{"none"}}, {Scale: &client.Scale{Role: "none"}}} {
		_, err = muster.Plan(ctx, request)
		refused(client.ErrNotFound, refusal, err)
	}
	_, err = s.try("why", "no/such node?")
	refused(client.ErrNotFound, refusal, err)
	s.says(err.Error(), `"no/such node?"`)
	_, err = s.try("logs", "c-w-0")
	refused(client.ErrUnavailable, refusal, err)

	destroy, err := muster.Plan(ctx, client.PlanRequest{Destroy: true})
	s.must(err)
	_, err = muster.Approve(ctx, destroy.ID, client.Approval{})
	refused(client.ErrConsentNeeded, refusal, err)
	s.run("scale", "w", "0", "--yes", "--no-wait")
	_, err = muster.Approve(ctx, destroy.ID, client.Approval{AllowDelete: true})
	refused(client.ErrConflict, refusal, err)

	backup := filepath.Join(t.TempDir(), "backup")
	s.run("backup", backup)
	s.must(s.daemon.Close())
	s.run("restore", backup, "--replace-store")
	s.daemon, err = daemon.Start(daemon.Options{StateDir: s.dir, Agent: s.dir + "/release"})
	s.must(err)
	_, err = s.try("scale", "w", "2", "--yes")
	refused(client.ErrRestored, refusal, err)

	s.must(os.Remove(filepath.Join(s.dir, store.FileName)))
	_, err = s.try("plan", "-f", file)
	refused(client.ErrStore, refusal, err)
	_ = s.daemon.Close() // it fails too, as it cannot save
	s.daemon = nil
}
