package docker

import (
	"context"
	"time"
)

// Clock implements provider.Clocked.
func (d *docker) Clock(ctx context.Context) (time.Time, error) {
	api, err := connect()
	if err != nil {
		return time.Time{}, err
	}
	defer api.Close()
	info, err := api.Info(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339Nano, info.SystemTime)
}
