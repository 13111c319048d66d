package api

import (
	"context"
	"net/http"

	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/fleet"
)

// rotateTimeout is for the two stages of a rotation under way, and the two of a new one.
const rotateTimeout = 4*fleet.StagePatience + callTimeout

func upkeepRoutes(routes *http.ServeMux, b Backend) {
	route(routes, "GET /v1/doctor", func(r *http.Request, _ none) ([]doctor.Finding, error) { return b.Doctor(r.Context()), nil })
	route(routes, "POST /v1/rotate", func(r *http.Request, _ none) (Message, error) {
		ctx, cancel := context.WithTimeout(r.Context(), rotateTimeout)
		defer cancel()
		outcome, err := b.Fleet().Rotate(ctx)
		if err == nil {
			audit(r, b.Fleet().Events, "", "ran rotate: %s", outcome)
		}
		return Message{outcome}, err
	})
	route(routes, "POST /v1/backup", func(r *http.Request, _ none) ([]byte, error) {
		file, err := b.Backup()
		if err == nil { // it changes nothing, but the cluster's keys leave with it
			audit(r, b.Fleet().Events, "", "took a backup")
		}
		return file, err
	})
}

// Backup returns a backup file.
func (c *Client) Backup(ctx context.Context) ([]byte, error) {
	return c.raw(ctx, planTimeout, http.MethodPost, "/backup", nil)
}

// Rotate returns once the gossip key and the issuing CA are new.
func (c *Client) Rotate(ctx context.Context) (Message, error) {
	return decode[Message](c.raw(ctx, rotateTimeout+callTimeout, http.MethodPost, "/rotate", nil))
}

// Doctor has the daemon run its checks.
func (c *Client) Doctor(ctx context.Context) ([]doctor.Finding, error) {
	return decode[[]doctor.Finding](c.raw(ctx, planTimeout, http.MethodGet, "/doctor", nil))
}
