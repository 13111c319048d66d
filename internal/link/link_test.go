package link

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
)

type message struct {
	Text string `json:"text,omitempty"`
}

// once hands out one connection.
type once struct {
	net.Listener
	conn net.Conn
}

func (o *once) Accept() (conn net.Conn, err error) {
	if conn, o.conn = o.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

func (*once) Close() error { return nil }

// pair connects in memory, so that the test's clock applies.
func pair(t *testing.T) (near, far *websocket.Conn) {
	client, server := net.Pipe()
	accepted := make(chan *websocket.Conn, 1)
	_ = http.Serve(&once{conn: server}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _ := websocket.Accept(w, r, nil)
		accepted <- conn
	}))
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return client, nil }}
	near, _, err := websocket.Dial(t.Context(), "http://pipe/", &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}) //nolint:bodyclose // it has none
	if err != nil {
		t.Fatal(err)
	}
	far = <-accepted
	t.Cleanup(func() { _ = far.CloseNow() })
	return near, far
}

func end(queue ...*message) End[message, message] {
	return End[message, message]{MaxIn: 100, Receive: func(message) error { return nil }, Next: func() (next *message) {
		if len(queue) > 0 {
			next, queue = queue[0], queue[1:]
		}
		return next
	}}
}

func TestHeartbeatsKeepAnIdleLinkOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := pair(t)
		go func() { _ = end().Run(t.Context(), far) }()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour+time.Second)
		defer cancel()
		if err := end().Run(ctx, near); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the link ended with %v", err)
		}
	})
}

func TestFrozenEndIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := pair(t)
		started := time.Now()
		if err := end().Run(t.Context(), near); err == nil || time.Since(started) != silence {
			t.Errorf("after %s: %v", time.Since(started), err)
		}
	})
}

func TestLargeMessageEndsTheLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := pair(t)
		go func() { _ = end(&message{strings.Repeat("x", 200)}).Run(t.Context(), far) }()
		receiver := end()
		receiver.Receive = func(m message) error { t.Errorf("received %+v", m); return nil }
		if err := receiver.Run(t.Context(), near); err == nil {
			t.Error("no error")
		}
	})
}
