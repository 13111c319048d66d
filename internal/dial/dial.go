// Package dial connects to whichever of a cluster's coordinators answers.
package dial

import (
	"context"
	"net"
	"strings"
	"time"
)

// headStart is how long an address is tried alone. A frozen daemon takes a connection, and never answers it.
const headStart = time.Second

type attempt struct {
	index int
	conn  net.Conn
	err   error
}

// First tries the addresses in order, each once the one before has failed or had its head start, and returns the first connection.
// With none, it returns the failure of each address. connect must end with its context, and leave the connection open after that.
func First(ctx context.Context, addresses []string, connect func(context.Context, string) (net.Conn, error)) (conn net.Conn, index int, failures []error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	failures = make([]error, len(addresses))
	attempts := make(chan attempt, len(addresses))
	for begun, ended := 0, 0; ended < len(addresses); {
		var turn <-chan time.Time
		if begun < len(addresses) {
			go func(index int) {
				conn, err := connect(ctx, addresses[index])
				attempts <- attempt{index, conn, err}
			}(begun)
			begun++
			turn = time.After(headStart)
		}
		select {
		case <-turn:
		case a := <-attempts:
			ended++
			if a.err == nil {
				go discard(attempts, begun-ended)
				return a.conn, a.index, nil
			}
			failures[a.index] = a.err
		}
	}
	return nil, 0, failures
}

func discard(attempts <-chan attempt, count int) {
	for range count {
		if a := <-attempts; a.err == nil {
			a.conn.Close()
		}
	}
}

// APIPort is that of the API for remote users, in an address that names none.
const APIPort = "7849"

// Split takes host, host:port or :port. port is for the first.
func Split(address, port string) (host, _ string) {
	if host, port, err := net.SplitHostPort(address); err == nil {
		return host, port
	}
	return strings.Trim(address, "[]"), port
}
