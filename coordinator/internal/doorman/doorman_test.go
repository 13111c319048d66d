package doorman

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnAddressIsHeldToItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := New(4096, 1024).pace(http.NotFoundHandler())
		call := func(from string) *httptest.ResponseRecorder {
			answer := httptest.NewRecorder()
			handler(answer, &http.Request{RemoteAddr: from + ":1"})
			return answer
		}
		for i := range maxRequestsEach {
			if code := call("10.213.0.1").Code; code != http.StatusNotFound {
				t.Fatalf("request %d got %d", i, code)
			}
		}
		if got := call("10.213.0.1"); got.Code != http.StatusServiceUnavailable || got.Header().Get("Retry-After") != "1" || !strings.Contains(got.Body.String(), "the limit") {
			t.Errorf("one more got %d %s", got.Code, got.Body)
		}
		if code := call("10.213.0.2").Code; code != http.StatusNotFound {
			t.Errorf("another address got %d", code)
		}
		time.Sleep(1001 * time.Millisecond)
		if code := call("10.213.0.1").Code; code != http.StatusNotFound {
			t.Errorf("a second later it got %d", code)
		}
	})
}

type caller struct {
	net.Conn
	number int
}

func (c *caller) RemoteAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 1, byte(c.number>>8), byte(c.number))}
}

func TestOnlyACrowdOfAddressesIsLetInSlowly(t *testing.T) {
	door, first := New(4096, 1024), &caller{}
	enter := func(what string, conn net.Conn, want time.Duration) {
		if got := door.enter(conn); got != want {
			t.Fatalf("%s waits %s, want %s", what, got, want)
		}
	}
	enter("the first", first, 0)
	for i := 1; i < crowd; i++ {
		enter("one of the crowd", &caller{number: i}, 0)
	}
	late := &caller{number: crowd}
	enter("one more", late, crowdPause)
	enter("an address that is inside", &caller{number: 1}, 0)
	door.leave(first)
	door.leave(late)
	enter("one that finds room", late, 0)
}
