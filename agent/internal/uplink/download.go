package uplink

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/muster/muster/internal/wire"
)

const downloadTimeout = 10 * time.Minute

// Download makes one attempt to fetch the agent with this digest, and hands it to keep.
func (d Dialer) Download(ctx context.Context, address, digest string, keep func(digest string, binary io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+wire.AgentPath+digest, nil)
	if err != nil {
		return err
	}
	response, err := d.client().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return failure(response)
	}
	return keep(digest, response.Body)
}
