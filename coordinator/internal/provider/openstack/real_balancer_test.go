//go:build real

package openstack_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// The lab's driver never fails, so one load balancer's status is altered in Octavia's answers.
func TestRealBalancerInError(t *testing.T) {
	t.Parallel()
	p := realProject(t)
	var failed atomic.Value
	p.options.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := http.DefaultTransport.RoundTrip(r)
		if err != nil || r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/loadbalancers") {
			return response, err
		}
		defer response.Body.Close()
		var answer map[string]any
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
			return nil, err
		}
		for _, balancer := range append(doc{answer["loadbalancers"]}.items(), doc{answer["loadbalancer"]}.items()...) {
			if balancer.text("id") == failed.Load() && balancer.text("provisioning_status") == "ACTIVE" {
				balancer.value.(map[string]any)["provisioning_status"] = "ERROR"
			}
		}
		body, err := json.Marshal(answer)
		altered := *response
		altered.Body, altered.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		return &altered, err
	})
	failedBalancer(t, p.site, func(id string) { failed.Store(id) })
}
