package daemon

import (
	"bytes"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/store"
)

// plant is a defect, put into one of the seams around the daemon. The zero value is none.
type plant struct {
	// cloud takes the place of the cloud's RoundTrip.
	cloud func(*world, *http.Request) (*http.Response, error)
	// write may change what is about to be stored.
	write func(*store.Contents)
	// agent comes before each turn of each agent.
	agent func(*agentModel)
}

var plants = map[string]struct {
	breaks promise
	plant
}{
	"a create is sent twice, and the daemon sees one": {noDuplicate, twice("unseen-muster-v1_")},
	"a create loses its mark, and is sent again":      {noLeak, twice("lost_")},
	"a server's volume goes with it": {noLoss, plant{cloud: func(w *world, r *http.Request) (*http.Response, error) {
		for _, volume := range w.cloud.Objects("volumes")["volumes"] {
			if r.Method == http.MethodDelete && volume["server"] == path.Base(r.URL.Path) {
				w.cloud.Set(volume["id"].(string), "ephemeral", true)
			}
		}
		return w.cloud.RoundTrip(r)
	}}},
	"another cluster's marks pass for this one's": {noForeign, plant{cloud: func(w *world, r *http.Request) (*http.Response, error) {
		response, err := w.cloud.RoundTrip(r)
		if err != nil || r.Method != http.MethodGet || w.process == nil {
			return response, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return answer(r, response.StatusCode, bytes.ReplaceAll(body, []byte(strangerID), []byte(w.process.fleet.CA.ClusterID))), err
	}}},
	"an agent forgets in a reboot that its node is installed": {neverNew, plant{agent: func(a *agentModel) {
		a.remembers = a.remembers && time.Now().After(a.off)
	}}},
	"a node's key is not stored": {noRegress, plant{write: func(changed *store.Contents) {
		for i := range changed.Nodes {
			changed.Nodes[i].PublicKey = nil
		}
	}}},
	"a server is never really deleted": {settles, plant{cloud: func(w *world, r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/servers/") {
			return answer(r, http.StatusNoContent, nil), nil
		}
		return w.cloud.RoundTrip(r)
	}}},
}

// twice makes a second copy of each volume, whose mark starts with other words.
func twice(mark string) plant {
	return plant{cloud: func(w *world, r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/volumes") {
			body, _ := io.ReadAll(r.Body) // it is in memory
			second := r.Clone(r.Context())
			r.Body, second.Body = io.NopCloser(bytes.NewReader(body)), io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), "muster-v1_", mark)))
			if response, err := w.cloud.RoundTrip(second); err == nil {
				response.Body.Close()
			}
		}
		return w.cloud.RoundTrip(r)
	}}
}

func TestEachPlantedFaultIsCaught(t *testing.T) {
	hush(t)
	for name, planted := range plants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const seeds = 40
			for seed := range uint64(seeds) {
				if how := simulate(t, scriptOf(1+seed), planted.plant).broken[planted.breaks]; how != "" {
					t.Logf("seed %d: %.200s", 1+seed, how)
					return
				}
			}
			t.Errorf("%d seeds keep the promise %q", seeds, planted.breaks)
		})
	}
}
