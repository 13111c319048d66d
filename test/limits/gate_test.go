package limits

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

// TestThePortForNodes has one node misbehave, and the daemon, under the cap, go on serving the other.
func TestThePortForNodes(t *testing.T) {
	t.Parallel()
	c, subnet := harness.New(t), fmt.Sprint("127.28.", os.Getpid()%250)
	c.Launcher, c.Env = capped, []string{"GOMAXPROCS=2"}
	c.Serve()
	c.Apply("apiVersion: muster/v1\nname: a\nprovider: {process: {}}\nnetworks: [{name: net, cidr: " + subnet + ".0/24}]\nroles: [{name: w, count: 2}]\n")
	node, d := c.Impersonate("a-w-0"), dir{T: t}
	address := node.Config.Coordinator

	// The node's own agent would take its uplink back before a large message is through.
	c.SignalAgent("a-w-0", syscall.SIGSTOP)
	for name, message := range map[string]string{
		"too many bytes":   `{"summary": "` + strings.Repeat("A", wire.MaxUp) + `"}`,
		"too many values":  `{"report": {"steps": [` + filled(wire.MaxUp, "{},") + `{}]}}`,
		"too many members": `{"heard": [` + strings.Repeat("{},", wire.MaxHeard) + `{}]}`,
		"too deep":         `{"x": ` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + `}`,
	} {
		c.Eventually("the daemon refuses "+name, func() error {
			refusals := strings.Count(c.DaemonLog(), "refused a message")
			conn, err := node.Dial(address)
			d.must(err)
			ctx, cancel := context.WithTimeout(t.Context(), c.Patience)
			defer cancel()
			for err = conn.Write(ctx, websocket.MessageText, []byte(message)); err == nil; {
				_, _, err = conn.Read(ctx)
			}
			c.Run("nodes")
			if strings.Count(c.DaemonLog(), "refused a message") == refusals {
				return err
			}
			return nil
		})
	}
	c.SignalAgent("a-w-0", syscall.SIGCONT)
	harness.Contains(t, node.Request(wire.CoordinatorName, http.MethodPost, "https://"+address+wire.EnrolPath, `{"token": "`+strings.Repeat("A", 20<<10)+`"}`),
		"400", "more than 16 KiB")

	// Callers that say nothing fill their address's share, and are dropped.
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(subnet + ".200")}}
	var idle []net.Conn
	for range 1024 {
		conn, err := dialer.Dial("tcp", address)
		d.must(err)
		defer conn.Close()
		idle = append(idle, conn)
	}
	if conn, err := tls.DialWithDialer(&dialer, "tcp", address, node.TLS(wire.CoordinatorName)); err == nil {
		conn.Close()
		t.Error("one address has more connections than the limit")
	}
	harness.Contains(t, c.DaemonLog(), "too many connections")
	c.Run("scale", "w", "3", "--yes")
	for _, conn := range idle {
		d.must(conn.SetDeadline(time.Now().Add(c.Patience)))
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("a silent caller is kept")
		}
	}
	c.Run("wait")
}
