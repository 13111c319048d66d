package openstack_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// laggingLists answers each list of servers or ports, while it lags, as it last did before.
type laggingLists struct {
	mu      sync.Mutex
	mode    string // "record", "replay" or neither
	answers map[string][]byte
}

func (l *laggingLists) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	listed := strings.HasSuffix(r.URL.Path, "/servers/detail") || strings.HasSuffix(r.URL.Path, "/ports")
	if err != nil || r.Method != http.MethodGet || !listed {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch l.mode {
	case "record":
		l.answers[r.URL.Path] = body
	case "replay":
		body = l.answers[r.URL.Path]
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, err
}

func TestANewServerIsNoCopyOfOneThatIsStillListed(t *testing.T) {
	t.Parallel()
	s := openFake(t)
	lists, options := &laggingLists{mode: "record", answers: map[string][]byte{}}, s.options
	options.Transport = lists
	c := s.cluster(oneNode)
	c.Provider = harness(t, options, oneNode).New()
	c.Apply(t)
	c.Settled(t)
	lists.mode = ""
	c.Spec.Roles[0].Flavor.Name = "m1.small"
	server := c.Apply(t).Server(node).ServerID
	lists.mode = "replay"
	defer func() { lists.mode = "" }()
	if kept := c.Plan(t).Server(node).ServerID; kept != server {
		t.Errorf("the plan keeps %s, which is gone, in place of %s", kept, server)
	}
}

func TestAVolumeThatComesBetweenTwoTriesToDeleteIsAttachedAgain(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	volume, options, deletions := s.lendVolume("pvc-1"), s.options, 0
	options.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		_, server, ofServer := strings.Cut(r.URL.Path, "/servers/")
		if r.Method != http.MethodDelete || !ofServer {
			return http.DefaultTransport.RoundTrip(r)
		}
		deletions++
		if deletions == 1 {
			cloud.Set(volume, "server", server)
			cloud.Set(volume, "status", "in-use")
			return nil, io.ErrUnexpectedEOF
		}
		defer cloud.Settle() // so that no look after the deletion finds the server
		return http.DefaultTransport.RoundTrip(r)
	})
	c := s.cluster(oneNode)
	c.Provider = harness(t, options, oneNode).New()
	c.Apply(t)
	c.Spec.Roles[0].Flavor.Name = "m1.small"
	server := c.Apply(t).Server(node).ServerID
	if volumes := cloud.Objects("volumes")["volumes"]; volumes[0]["server"] != server {
		t.Errorf("got %v, want the volume on %s", volumes, server)
	}
}
