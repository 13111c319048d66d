package openstack_test

import (
	"cmp"
	"net/http"
	"runtime/debug"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the heap is small, and the tests make little but garbage
	m.Run()
}

// skipIfShort is for a test that builds a cluster hundreds of times, or a large one.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
}

// direct is hasty without sockets, which would take most of a test's time.
func direct(t *testing.T, cloud *fakecloud.Cloud) openstack.Options {
	options := hasty(t, cloud)
	options.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		response, err := cloud.RoundTrip(r)
		if ended := r.Context().Err(); ended != nil && err == nil { // a client that was killed reads no answer
			return nil, cmp.Or(ended, response.Body.Close())
		}
		return response, err
	})
	return options
}

func hasty(t *testing.T, cloud *fakecloud.Cloud) openstack.Options {
	return openstack.Options{CloudsFile: cloud.WriteClouds(t.TempDir()), Poll: 100 * time.Microsecond, Pause: 50 * time.Microsecond}
}

func fakeSite(t *testing.T) (*fakecloud.Cloud, *site) {
	cloud := fakecloud.New(t)
	return cloud, newSite(t, direct(t, cloud), fakecloud.Project)
}

func openFake(t *testing.T) *site {
	_, s := fakeSite(t)
	return s
}

func TestExamples(t *testing.T) {
	t.Parallel()
	testExamples(t, openFake)
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	testScenarios(t, scenarios, openFake)
	testScenarios(t, longScenarios, openFake)
}
