package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/internal/wire"
)

// Adopt names an existing server, and the role that it joins.
type Adopt struct {
	Role string `json:"role"`
	Node string `json:"node"`
}

type invitation struct {
	Reissue bool `json:"reissue,omitempty"`
}

func adoptRoutes(routes *http.ServeMux, f *fleet.Fleet) {
	route(routes, "POST /v1/nodes/{node}/join-file", func(r *http.Request, in invitation) (wire.AgentConfig, error) {
		config, err := f.Invite(r.PathValue("node"), in.Reissue)
		if err == nil {
			audit(r, f.Events, config.Node, "took a join file, for generation %d", config.Generation)
		}
		return config, err
	})
}

// JoinFile returns what an adopted server joins with. It holds a token.
func (c *Client) JoinFile(ctx context.Context, node string, reissue bool) (wire.AgentConfig, error) {
	return decode[wire.AgentConfig](c.raw(ctx, callTimeout, http.MethodPost, "/nodes/"+url.PathEscape(node)+"/join-file", invitation{reissue}))
}
