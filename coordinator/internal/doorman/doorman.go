// Package doorman limits what callers can take of a port that anyone may reach, before they have shown who they are.
package doorman

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxRequestsEach is for one address in one second.
	maxRequestsEach = 1000
	maxHeader       = 16 << 10
	// headerTimeout is for the handshake, and then for the head of the request.
	headerTimeout = 10 * time.Second
	// With more than a crowd of addresses inside, each further one waits: a handshake holds about 100 KB until its caller answers.
	crowd, crowdPause = 256, 4 * time.Millisecond
)

// Doorman is safe for concurrent use.
type Doorman struct {
	maxConnections, maxConnectionsEach int

	mu       sync.Mutex // guards the rest
	inside   map[net.Conn]netip.Addr
	open     map[netip.Addr]int
	requests map[netip.Addr]int
	second   time.Time
	warn     rate.Sometimes
}

// New returns a doorman that lets in so many connections, and so many from one address.
func New(maxConnections, maxConnectionsEach int) *Doorman {
	return &Doorman{maxConnections: maxConnections, maxConnectionsEach: maxConnectionsEach,
		inside: map[net.Conn]netip.Addr{}, open: map[netip.Addr]int{}, warn: rate.Sometimes{Interval: time.Minute}}
}

// Server returns one that holds its callers to the limits. It has none yet on the time for a request's body or its answer.
func (d *Doorman) Server(handler http.Handler) *http.Server {
	return &http.Server{Handler: d.pace(handler), ConnState: d.count, MaxHeaderBytes: maxHeader, ReadHeaderTimeout: headerTimeout,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug)}
}

// AddressOf returns the IP address in a connection's remote address.
func AddressOf(remote string) netip.Addr {
	address, _ := netip.ParseAddrPort(remote) // the listeners are TCP's
	return address.Addr().Unmap()
}

// count is the server's ConnState. An uplink stops counting, as each node has only one.
// The server accepts nothing while this handles a new connection, so in a crowd the rest wait in the kernel.
func (d *Doorman) count(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		time.Sleep(d.enter(conn))
	case http.StateHijacked, http.StateClosed:
		d.leave(conn)
	}
}

func (d *Doorman) enter(conn net.Conn) (pause time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	from := AddressOf(conn.RemoteAddr().String())
	if len(d.inside) >= d.maxConnections || d.open[from] >= d.maxConnectionsEach {
		d.warn.Do(func() {
			slog.Warn("too many connections: new ones are closed", "from", from, "limit", d.maxConnections, "limitForOneAddress", d.maxConnectionsEach)
		})
		conn.Close()
		return 0
	}
	d.inside[conn] = from
	d.open[from]++
	// Only an address's first connection pauses, or one caller could hold up the queue.
	if d.open[from] == 1 && len(d.open) > crowd {
		return crowdPause
	}
	return 0
}

func (d *Doorman) leave(conn net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if from, counted := d.inside[conn]; counted {
		delete(d.inside, conn)
		d.open[from]--
		if d.open[from] == 0 {
			delete(d.open, from)
		}
	}
}

func (d *Doorman) pace(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if d.allow(AddressOf(r.RemoteAddr)) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "1")
		// The usual 429 would end the boot of a machine whose Ignition asks.
		http.Error(w, fmt.Sprintf("this address has made more than %d requests in a second, the limit", maxRequestsEach), http.StatusServiceUnavailable)
	}
}

func (d *Doorman) allow(from netip.Addr) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.second) > time.Second {
		d.second, d.requests = time.Now(), map[netip.Addr]int{}
	}
	d.requests[from]++
	return d.requests[from] <= maxRequestsEach
}
