package fakecloud

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Call is one request.
type Call struct {
	Method string
	// Path starts with the service's type, as in /compute/v2.1/servers, and Query is as sent.
	Path, Query string
}

func (c Call) String() string { return c.Method + " " + c.Path }

// Fault is what goes wrong with a call. The zero value is nothing.
type Fault struct {
	// Status is the answer. Drop closes the connection without one.
	Status int
	Drop   bool
	// Hang holds the answer back until the client gives up, or the test ends.
	Hang bool
	// Effect says whether the call is carried out all the same.
	Effect     Effect
	RetryAfter string
	// Date is the header of a cloud whose clock is wrong.
	Date string
}

// Effect is what a failed call does.
type Effect int

// A call that fails may do nothing, take effect at once, or take effect only just before the client's next change.
const (
	NoEffect Effect = iota
	TakesEffect
	TakesEffectLate
)

// Intercept has each later call put to f first, one at a time. f must not call the cloud. nil ends that.
func (c *Cloud) Intercept(f func(Call) Fault) { c.locked(func() { c.intercept = f }) }

// Calls returns the requests since it was last called.
func (c *Cloud) Calls() (calls []Call) {
	c.locked(func() { calls, c.calls = c.calls, nil })
	return calls
}

// request is a call to KIND/ID/ACTION/ITEM within a service.
type request struct {
	method, service        string
	kind, id, action, item string
	query                  url.Values
	header                 http.Header
	body                   Object
}

type answer struct {
	status int
	body   Object
	token  string
}

// refusal ends a request with an error, from however deep in a handler.
type refusal struct {
	status  int
	message string
}

func require(ok bool, status int, format string, args ...any) {
	if !ok {
		panic(refusal{status, fmt.Sprintf(format, args...)})
	}
}

func failure(status int, message string) answer {
	return answer{status: status, body: Object{"error": Object{"message": message}}}
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !c.serve(w, r) {
		panic(http.ErrAbortHandler)
	}
}

// serve reports whether there is an answer.
func (c *Cloud) serve(w http.ResponseWriter, r *http.Request) bool {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return false
	}
	var fault Fault
	var result answer
	var encoded []byte
	c.locked(func() {
		fault, result = c.receive(r, body)
		encoded, err = json.Marshal(result.body)
	})
	if err != nil {
		c.t.Errorf("cannot encode the answer to %s %s: %v", r.Method, r.URL, err)
	}
	if fault.Hang {
		select {
		case <-r.Context().Done():
		case <-c.t.Context().Done():
		}
	}
	if fault.Drop {
		return false
	}
	if fault.Date != "" {
		w.Header().Set("Date", fault.Date)
	}
	if fault.RetryAfter != "" {
		w.Header().Set("Retry-After", fault.RetryAfter)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Subject-Token", result.token)
	w.WriteHeader(result.status)
	if result.body != nil {
		_, _ = w.Write(encoded) // a client that was killed reads no answer
	}
	return true
}

func (c *Cloud) receive(r *http.Request, body []byte) (fault Fault, result answer) {
	call := Call{r.Method, r.URL.Path, r.URL.RawQuery}
	c.calls = append(c.calls, call)
	if c.intercept != nil {
		fault = c.intercept(call)
	}
	if fault.Status == 0 && !fault.Drop {
		if r.Method != http.MethodGet {
			for _, effect := range c.late {
				effect()
			}
			c.late = nil
		}
		return fault, c.handle(r, body)
	}
	switch fault.Effect {
	case TakesEffect:
		c.handle(r, body)
	case TakesEffectLate:
		c.late = append(c.late, func() { c.handle(r, body) })
	}
	return fault, failure(fault.Status, "injected fault")
}

// roots has what comes between each service's type and its collections.
var roots = map[string]string{
	"identity": "v3", "compute": "v2.1", "network": "v2.0", "image": "v2", "volumev3": "v3/" + Project, "load-balancer": "v2.0/lbaas",
}

func (c *Cloud) handle(r *http.Request, body []byte) (result answer) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			result = failure(cause.status, cause.message)
		default:
			c.t.Errorf("the fake cloud failed on %s %s: %v", r.Method, r.URL, cause)
			result = failure(http.StatusNotImplemented, "see the test's log")
		}
	}()
	service, path, _ := strings.Cut(strings.Trim(r.URL.Path, "/"), "/")
	if path == "" || path == roots[service] {
		return c.keystone.versions(service)
	}
	path, known := strings.CutPrefix(path, roots[service]+"/")
	require(known, http.StatusNotFound, "no such API")
	parts := append(strings.Split(path, "/"), "", "", "")
	q := request{method: r.Method, service: service, kind: parts[0], id: parts[1], action: parts[2], item: parts[3], query: r.URL.Query(), header: r.Header}
	require(len(body) == 0 || json.Unmarshal(body, &q.body) == nil, http.StatusBadRequest, "malformed request body")
	if service == "identity" {
		return c.keystone.signIn(q.body.child("auth"))
	}
	require(c.keystone.tokens[r.Header.Get("X-Auth-Token")], http.StatusUnauthorized, "The request you have made requires authentication.")
	c.db.tick(service)
	if result, handled := c.db.shared(q); handled {
		return result
	}
	return map[string]interface{ serve(request) answer }{
		"compute": c.nova, "network": neutron{c.db}, "volumev3": cinder{c.db}, "load-balancer": octavia{c.db}, "image": glance{c.db},
	}[service].serve(q)
}
