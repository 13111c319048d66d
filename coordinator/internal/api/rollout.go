package api

import (
	"context"
	"net/http"

	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/rollout"
)

func rolloutRoutes(routes *http.ServeMux, f *fleet.Fleet) {
	for action, paused := range map[string]bool{"pause": true, "resume": false} {
		route(routes, "POST /v1/rollout/"+action, func(r *http.Request, _ none) (rollout.Status, error) {
			if err := f.Pause(paused); err != nil {
				return rollout.Status{}, err
			}
			audit(r, f.Events, "", "ran rollout %s", action)
			return f.Status(r.Context(), 0).Rollout, nil
		})
	}
}

// Pause keeps further batches from starting, or lets them go on.
func (c *Client) Pause(ctx context.Context, paused bool) (rollout.Status, error) {
	path := "/rollout/resume"
	if paused {
		path = "/rollout/pause"
	}
	return decode[rollout.Status](c.raw(ctx, callTimeout, http.MethodPost, path, nil))
}
