package openstack

import (
	"context"
	"net/http"
	"time"

	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

// Clock implements provider.Clocked, by the Date of an answer from Nova.
func (c *cloud) Clock(ctx context.Context) (time.Time, error) {
	login, err := c.session.Connect(ctx)
	if err != nil {
		return time.Time{}, err
	}
	nova, err := login.Regions[0].Client(ctx, session.Nova) // any region's clock will do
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
