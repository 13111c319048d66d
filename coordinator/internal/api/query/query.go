// Package query asks the daemon for an inventory. It stands apart from api, so that muster-inventory holds none of the daemon.
package query

import (
	"context"
	"net/http"
	"time"

	"github.com/muster/muster/pkg/client"
)

const timeout = time.Minute

// Inventory picks one form of the inventory.
type Inventory struct {
	// Format is list, json, yaml, ini, files, known-hosts or ssh-config. With Host, it is ignored.
	Format       string `json:"format"`
	Host         string `json:"host,omitempty"`
	AllowPartial bool   `json:"allowPartial,omitempty"`
	Options
}

// Options apply to every inventory.
type Options struct {
	Style string `json:"style,omitempty"`
	// KnownHosts is where the caller keeps the format known-hosts. The daemon does not open it.
	KnownHosts string `json:"knownHosts,omitempty"`
}

// Ask returns the document from the daemon of a state directory.
func (q Inventory) Ask(ctx context.Context, stateDir string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return client.New(stateDir).Call(ctx, http.MethodPost, "/v1/inventory", q)
}
