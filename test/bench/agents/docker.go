//go:build bench

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/unixsock"
)

// docker stands in for a process node's Docker. It has the node container, which is stopped at first.
type docker struct {
	http.Server
	running atomic.Bool
	changed bell.Bell
}

func serveDocker(socket string) (*docker, error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return nil, err
	}
	listener, err := unixsock.Listen(socket)
	if err != nil {
		return nil, err
	}
	d, routes := &docker{changed: bell.New()}, http.NewServeMux()
	routes.HandleFunc("/_ping", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("API-Version", "1.41") })
	routes.HandleFunc("/v1.41/containers/origin-node/json", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"Name": "/origin-node", "State": {"Running": %t}}`, d.running.Load())
	})
	routes.HandleFunc("/v1.41/events", func(w http.ResponseWriter, r *http.Request) {
		for http.NewResponseController(w).Flush() == nil {
			select {
			case <-r.Context().Done():
				return
			case <-d.changed:
				fmt.Fprintln(w, `{"Type": "container", "Actor": {"Attributes": {"name": "origin-node"}}}`)
			}
		}
	})
	d.Handler, d.ReadHeaderTimeout = routes, time.Minute
	go func() { _ = d.Serve(listener) }() // ends at Close
	return d, nil
}

func (d *docker) set(running bool) {
	d.running.Store(running)
	d.changed.Ring()
}
