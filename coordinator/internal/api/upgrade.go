package api

import (
	"context"
	"net/http"
)

// Upgrade asks for every node to run one agent.
type Upgrade struct {
	// To is a version or an id. Empty means the agent that came with the daemon.
	To string `json:"to,omitempty"`
}

// Agent is one entry of "muster upgrade --list -o json".
type Agent struct {
	Version       string   `json:"version"`
	ID            string   `json:"id"`
	Architectures []string `json:"architectures"`
	// Installed came with the daemon, and Wanted is the cluster's. ForNewServers lags behind that until a node has proven it.
	Installed     bool `json:"installed"`
	Wanted        bool `json:"wanted"`
	ForNewServers bool `json:"forNewServers"`
	// Nodes are those that run it.
	Nodes []string `json:"nodes"`
}

// Agents returns the releases on offer, oldest first.
func (c *Client) Agents(ctx context.Context) ([]Agent, error) {
	return decode[[]Agent](c.raw(ctx, callTimeout, http.MethodGet, "/agents", nil))
}
