package openstack

import (
	"context"
	"net/http"
	"time"

	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

// Clock implements provider.Clocked, by the Date of an answer from Nova.
func (c *cloud) Clock(ctx context.Context) (time.Time, error) {
	conn, err := c.session.Connect(ctx)
	if err != nil {
		return time.Time{}, err
	}
	nova, err := conn.Client(ctx, session.Nova)
	if err != nil {
		return time.Time{}, err
	}
	response, err := nova.Get(ctx, nova.ServiceURL("limits"), nil, nil)
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	return http.ParseTime(response.Header.Get("Date"))
}
