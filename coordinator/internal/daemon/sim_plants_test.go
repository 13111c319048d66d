package daemon

import (
	"net/http"

	"github.com/muster/muster/coordinator/internal/store"
)

// plant is a defect, put into one of the seams around the daemon. The zero value is none.
type plant struct {
	// cloud takes the place of the cloud's RoundTrip.
	cloud func(*world, *http.Request) (*http.Response, error)
	// write may change what is about to be stored.
	write func(*store.Contents)
	// agent comes before each turn of each agent.
	agent func(*agentModel)
}
