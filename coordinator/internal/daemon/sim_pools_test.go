package daemon

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

const drainTime = 3 * time.Second

// enabledMembers returns the addresses in the workers' pool, and those that are there but disabled.
func (w *world) enabledMembers() (enabled, disabled []string) {
	for _, m := range w.cloud.Objects("members")["members"] {
		switch {
		case !strings.Contains(m["name"].(string), "/site/"):
		case m["admin_state_up"] == true:
			enabled = append(enabled, m["address"].(string))
		default:
			disabled = append(disabled, m["address"].(string))
		}
	}
	return enabled, disabled
}

func (w *world) absentMember() string {
	if enabled, disabled := w.enabledMembers(); w.file.pooled && (len(disabled) > 0 || len(enabled) != w.file.workers) {
		return fmt.Sprintf("the pool has %v, and %v disabled, for %d workers", enabled, disabled, w.file.workers)
	}
	return ""
}

// watchPools is a client whose requests take nearly the drain time. It starts once every worker serves.
func (w *world) watchPools() {
	if !w.steadyNodes || w.ending {
		return
	}
	serving := map[string]bool{}
	for _, a := range w.running() {
		if a.id.Node[0] == 'w' && a.inService() {
			serving[a.addresses[0].String()] = true
		}
	}
	enabled, disabled := w.enabledMembers()
	if w.busy == nil && (len(serving) < w.file.workers || len(enabled) < w.file.workers) {
		return
	}
	if w.busy == nil {
		w.busy = map[string]time.Time{}
	}
	for _, address := range enabled {
		w.busy[address] = time.Now()
	}
	for address, last := range w.busy {
		if !serving[address] && time.Since(last) < drainTime {
			w.breach(keepsServing, "%s does not serve, %s after it was last in the pool", address, time.Since(last))
		}
	}
	if down := slices.DeleteFunc(disabled, func(address string) bool { return w.busy[address].IsZero() }); len(down) > 1 {
		w.breach(keepsServing, "%v are out of the pool together", down)
	}
}

// poolScript changes the workers in every way, under the faults of the coordinator and the cloud.
func poolScript(seed uint64) script {
	r := rand.New(rand.NewPCG(seed, 4))
	s := script{seed: seed, steadyNodes: true, file: clusterFile{masters: 1, workers: 3, pooled: true, ownNetwork: seed%2 == 0}}
	const apart, toTwoWorkers, toThreeWorkers = 3 * time.Minute, 7, 10
	for i, e := range []event{{move: newImage}, {move: newSettings}, {move: scaleRole, pick: toTwoWorkers}, {move: scaleRole, pick: toThreeWorkers}} {
		e.at = time.Duration(i+1) * apart
		s.life = append(s.life, e)
		for range 4 {
			s.life = append(s.life, briefEvent(r, e.at+2*tick+within(r, 40*time.Second), kill, killAtCall, killAtWrite, throttle, failBefore, failAfter, outage))
		}
	}
	s.sort()
	return s
}

func TestNoClientIsSentToANodeInItsTurn(t *testing.T) {
	hush(t)
	for seed := range max(*seedCount/10, 1) {
		t.Run(fmt.Sprint(*firstSeed+seed), func(t *testing.T) {
			t.Parallel()
			w := simulate(t, poolScript(*firstSeed+seed), plant{})
			for promise, how := range w.broken {
				t.Errorf("it breaks %q: %s", promise, how)
			}
			if w.busy == nil {
				t.Error("the client never started")
			}
			if t.Failed() {
				t.Log(w.story())
			}
		})
	}
}

// staysEnabled has the cloud take a member's update, and keep the member in its pool.
var staysEnabled = plant{script: new(poolScript(1)), cloud: func(w *world, r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/members/") {
		r.Body = io.NopCloser(bytes.NewReader([]byte(`{"member": {}}`)))
	}
	return w.cloud.RoundTrip(r)
}}
