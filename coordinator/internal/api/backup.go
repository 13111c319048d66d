package api

import (
	"context"
	"net/http"

	"github.com/muster/muster/coordinator/internal/doctor"
)

func upkeepRoutes(routes *http.ServeMux, b Backend) {
	route(routes, "GET /v1/doctor", func(r *http.Request, _ none) ([]doctor.Finding, error) { return b.Doctor(r.Context()), nil })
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

// Doctor has the daemon run its checks.
func (c *Client) Doctor(ctx context.Context) ([]doctor.Finding, error) {
	return decode[[]doctor.Finding](c.raw(ctx, planTimeout, http.MethodGet, "/doctor", nil))
}
