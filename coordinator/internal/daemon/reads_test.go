package daemon

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

// readsOfRollingReplacement returns the bytes of the cloud's answers, from the plan for a new image to the end of its rollout.
func readsOfRollingReplacement(t *testing.T, count int) int64 {
	var read atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		cloud := fakecloud.NewWith(t, fakecloud.Config{InMemory: true})
		second := cloud.AddImage("second")
		counting := transportFunc(func(r *http.Request) (*http.Response, error) {
			response, err := cloud.RoundTrip(r)
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			read.Add(int64(len(body)))
			response.Body = io.NopCloser(bytes.NewReader(body))
			return response, err
		})
		r := rigOn(t, cloud, counting)
		r.do(webFleet(t, count, 3, "image: blank"))
		r.rollOut(10)

		read.Store(0)
		r.do(webFleet(t, count, 3, "image: second"))
		if left := r.status().Rollout.Left; left != count {
			t.Fatalf("%d of %d servers wait for a turn", left, count)
		}
		r.rollOut(10 * count)
		for _, s := range cloud.Objects("servers")["servers"] {
			if s["imageRef"] == second {
				count--
			}
		}
		if count != 0 {
			t.Errorf("%d servers were not replaced", count)
		}
	})
	return read.Load()
}

// The batches are of one size in both fleets, so anything that each batch reads of the whole fleet grows a hundredfold.
func TestARolloutsReadsGrowInStepWithTheFleet(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	hush(t)
	small, large := readsOfRollingReplacement(t, 30), readsOfRollingReplacement(t, 300)
	ratio := float64(large) / float64(small)
	t.Logf("30 servers: %d bytes; 300 servers: %d bytes; %.1f times", small, large, ratio)
	if ratio > 12 {
		t.Errorf("300 servers take %.1f times the bytes of 30, want at most 12", ratio)
	}
}
