package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

const (
	// staleness is how far a stale list may lag, and lateness how long after its call a change may land.
	staleness = 10 * time.Second
	lateness  = 5 * time.Second
	// strangerID is another cluster's.
	strangerID = "stranger"
)

// cloudID matches the fake's ids, which depend on the order in which things were made.
var cloudID = regexp.MustCompile(`0{8}-[-0-9]+`)

// listing is an answer that the cloud gave to a list.
type listing struct {
	at   time.Time
	body []byte
}

type lateCall struct {
	sent, at time.Time
	request  *http.Request
}

// addStrangers gives the project resources with the cluster's names: some with no mark, and some with another cluster's.
func (w *world) addStrangers() {
	lab := w.cloud.Objects("subnets")["subnets"][0]
	for i, mark := range []func(string) string{func(string) string { return "" }, func(key string) string { return "muster-v1_" + strangerID + "_" + key }} {
		address := []string{"10.213.0.200", "10.213.0.201"}[i]
		w.cloud.Add("servers", fakecloud.Object{"name": "w0", "status": "SHUTOFF", "metadata": map[string]any{"muster:mark": mark("server_w0")},
			"flavor": fakecloud.Object{"id": w.cloud.Objects("flavors")["flavors"][0]["id"]}})
		w.cloud.Add("volumes", fakecloud.Object{"name": "w0-data", "status": "available", "size": 1, "metadata": map[string]any{"muster:mark": mark("volume_w0")}})
		w.cloud.Add("ports", fakecloud.Object{"name": "w0-lab", "description": mark("port_w0/lab"), "network_id": lab["network_id"], "device_id": "",
			"fixed_ips": []any{fakecloud.Object{"subnet_id": lab["id"], "ip_address": address}}})
		w.cloud.Add("floatingips", fakecloud.Object{"description": mark("floating-ip_w0"), "floating_ip_address": strings.Replace(address, ".0.", ".253.", 1)})
	}
}

// RoundTrip is the way from the daemon to the cloud, on which the cloud's faults happen.
func (p *coordinatorProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w, call := p.w, r.Method+" "+cloudID.ReplaceAllString(r.URL.Path, "ID")
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body) // it is in memory
		r.Body.Close()
	}
	sent := r.Clone(context.Background())
	sent.Body = io.NopCloser(bytes.NewReader(body))
	select {
	case <-time.After(time.Duration(10+w.roll(call, 200)) * time.Millisecond):
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-p.life.Done():
	}
	changes := r.Method != http.MethodGet && !strings.HasPrefix(r.URL.Path, "/identity")
	switch {
	case !p.alive():
		return nil, errKilled
	case p.deposed():
		w.cover(callFenced)
		return nil, p.term.Check()
	case w.hits(outage, call, 1):
		return nil, io.ErrUnexpectedEOF
	case w.hits(throttle, call, 3):
		response := answer(r, http.StatusTooManyRequests, nil)
		response.Header.Set("Retry-After", "2")
		return response, nil
	case w.hits(failBefore, call, 3):
		return answer(r, http.StatusServiceUnavailable, nil), nil
	case changes && w.hits(failLate, call, 2):
		at := time.Now().Add(time.Duration(w.roll("late "+call, int(lateness))))
		w.locked(func() { w.late = append(w.late, lateCall{time.Now(), at, sent}) })
		if deletesServer(r) {
			w.checkDeletion(path.Base(r.URL.Path))
		}
		w.checkAction(serverAction(sent))
		return nil, io.ErrUnexpectedEOF
	}
	w.checkAction(serverAction(sent))

	response := w.callCloud(sent)
	switch {
	case changes && p.callsLeft.Add(-1) == 0:
		p.die(killAtCall, call)
		return nil, errKilled
	case changes && w.hits(failAfter, call, 2):
		return answer(r, http.StatusGatewayTimeout, nil), nil
	case r.Method == http.MethodGet && response.StatusCode == http.StatusOK && isList(r.URL.Path):
		body, _ = io.ReadAll(response.Body)
		return answer(r, http.StatusOK, w.spoil(call, r.URL.String(), body)), nil
	}
	return response, nil
}

func (w *world) callCloud(r *http.Request) *http.Response {
	var cloud http.RoundTripper = w.cloud
	if w.plant.cloud != nil {
		cloud = transportFunc(func(r *http.Request) (*http.Response, error) { return w.plant.cloud(w, r) })
	}
	response, err := cloud.RoundTrip(r)
	if err != nil {
		panic(err) // the fake drops a call only when told to
	}
	if r.Method != http.MethodGet {
		w.note("    %s %s: %d", r.Method, r.URL.Path, response.StatusCode)
		w.checkAdditions(r)
	}
	if deletesServer(r) && response.StatusCode == http.StatusNoContent {
		w.checkDeletion(path.Base(r.URL.Path))
	}
	return response
}

func deletesServer(r *http.Request) bool {
	return r.Method == http.MethodDelete && path.Base(path.Dir(r.URL.Path)) == "servers"
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func answer(r *http.Request, status int, body []byte) *http.Response {
	return &http.Response{Request: r, StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}
}

func isList(path string) bool {
	last := path[strings.LastIndex(path, "/")+1:]
	return last == "detail" || (strings.HasSuffix(last, "s") && last != "extensions" && last != "limits")
}

// spoil gives a list as it was a while ago, or without one of its rows.
func (w *world) spoil(call, url string, body []byte) []byte {
	var oldest []byte
	w.locked(func() {
		recent := slices.DeleteFunc(w.lists[url], func(l listing) bool { return time.Since(l.at) > staleness })
		w.lists[url] = append(recent, listing{time.Now(), body})
		oldest = w.lists[url][0].body
	})
	if !bytes.Equal(oldest, body) && w.hits(staleLists, call, 2) {
		return oldest
	} else if !w.hits(partialLists, call, 3) {
		return body
	}
	var page map[string][]json.RawMessage
	if json.Unmarshal(body, &page) != nil {
		return body
	}
	for key, rows := range page {
		if len(rows) > 0 && !strings.HasSuffix(key, "_links") {
			at := w.roll("row "+call, len(rows))
			page[key] = slices.Delete(rows, at, at+1)
		}
	}
	body, _ = json.Marshal(page) // it has just been read
	return body
}

// turnCloud lands the late calls that are due, and ends what is busy: the fake counts its time in requests, and there may be none.
func (w *world) turnCloud() {
	var due []lateCall
	w.locked(func() {
		slices.SortStableFunc(w.late, func(a, b lateCall) int { return a.at.Compare(b.at) })
		for len(w.late) > 0 && w.late[0].at.Before(time.Now()) {
			due, w.late = append(due, w.late[0]), w.late[1:]
		}
	})
	for _, call := range due {
		response := w.callCloud(call.request)
		var made struct{ Server struct{ ID string } }
		if json.NewDecoder(response.Body).Decode(&made) == nil && made.Server.ID != "" {
			w.seen.askedFor[made.Server.ID] = call.sent
		}
		response.Body.Close()
	}
	if time.Since(w.began)/tick%4 == 0 {
		w.cloud.Settle()
	}
}
