package daemon

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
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
	// unfenced has etcd take writes from a daemon whose term has ended.
	unfenced bool
	// script takes the place of each seed's, for a defect that few of those would show.
	script *script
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
		return answer(r, response.StatusCode, bytes.ReplaceAll(body, []byte(strangerID), []byte(w.process.State.CA.ClusterID))), err
	}}},
	"an agent forgets in a reboot that its node is installed": {neverNew, plant{agent: func(a *agentModel) {
		a.remembers = a.remembers && time.Now().After(a.off)
	}}},
	"a node's key is not stored": {noRegress, plant{write: func(changed *store.Contents) {
		for i := range changed.Nodes {
			changed.Nodes[i].PublicKey = nil
		}
	}}},
	"the order to wait for a turn is not stored": {keepsQuorum, plant{write: func(changed *store.Contents) {
		if changed.Work != nil {
			work := *changed.Work
			work.Orders, changed.Work = nil, &work
		}
	}, script: onceReady(killAtCall, newImage)}},
	"the record of setup.first is not stored": {foundsOnce, plant{
		write: func(changed *store.Contents) { changed.Setups = nil },
		script: &script{file: clusterFile{masters: 1, service: true}, life: []event{
			{at: 40 * time.Second, move: replaceNode},
			{at: 46 * time.Second, move: kill, span: 10 * time.Second},
		}},
	}},
	"a role's after is not stored": {keepsOrder, plant{
		write: func(changed *store.Contents) {
			if changed.Desired != nil && changed.Desired.Live() {
				spec := *changed.Desired
				spec.Bundle = new(*spec.Bundle)
				spec.Bundle.Spec.Roles = slices.Clone(spec.Bundle.Spec.Roles)
				spec.Bundle.Spec.Roles[1].After = nil
				changed.Desired = &spec
			}
		},
		script: &script{file: clusterFile{masters: 3, workers: 1, service: true}, life: []event{{at: 4 * tick, move: kill, span: tick}}},
	}},
	"a node stops as it leaves its pool":           {keepsServing, cutsOff},
	"a port is read without a stranger's group":    {keepsAdditions, unseen(addGroup, `,"%s"`, newLabels)},
	"a server is read without a stranger's volume": {keepsAdditions, unseen(addVolume, `{"id":"%s"}`, newImage)},
	"an agent forgets that it has run a command":   {runsOnce, forgetsOnce},
	"an agent forgets that Zincati holds the slot": {oneSlot, forgetsSlot},
	"a write is not fenced":                        {oneLeader, takesLateWrites},
	"a stop is not stored":                         {staysStopped, startsAgain},
	"a node is ready whatever its flavor":          {confirmsHealthy, claimsHealth},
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

// onceReady makes some moves on three masters that have been in service for a while.
func onceReady(moves ...move) *script {
	s := &script{file: clusterFile{masters: 3, workers: 1}}
	for _, m := range moves {
		s.life = append(s.life, event{at: 40 * time.Second, move: m, span: 10 * time.Second})
	}
	return s
}

// unseen cuts one kind of a stranger's additions out of the cloud's answers. pattern is the text around its id.
func unseen(kind move, pattern string, command move) plant {
	return plant{script: onceReady(kind, command), cloud: func(w *world, r *http.Request) (*http.Response, error) {
		response, err := w.cloud.RoundTrip(r)
		if err != nil || r.Method != http.MethodGet {
			return response, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		for _, a := range w.additions() {
			if a.move == kind {
				body = bytes.ReplaceAll(body, fmt.Appendf(nil, pattern, a.id), nil)
			}
		}
		return answer(r, response.StatusCode, body), err
	}}
}

func TestEachPlantedFaultIsCaught(t *testing.T) {
	hush(t)
	for name, planted := range plants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const seeds = 40
			for seed := range uint64(seeds) {
				s := scriptOf(1 + seed)
				if planted.script != nil {
					s = *planted.script
					s.seed = 1 + seed
				}
				if how := simulate(t, s, planted.plant).broken[planted.breaks]; how != "" {
					t.Logf("seed %d: %.200s", 1+seed, how)
					if planted.script != nil && len(simulate(t, s, plant{}).broken) > 0 {
						t.Error("the script breaks a promise without the fault, too")
					}
					return
				}
			}
			t.Errorf("%d seeds keep the promise %q", seeds, planted.breaks)
		})
	}
}
