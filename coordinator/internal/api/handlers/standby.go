package handlers

import (
	"context"
	"errors"
	"net/http"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/metrics"
	"github.com/muster/muster/pkg/client"
)

// Standby has what a daemon can answer while it does not lead.
type Standby struct {
	// Explain says which daemon does, or why none can.
	Explain func(context.Context) error
	Examine func(context.Context) []api.Check
	PageURL string
}

// NewStandby returns the handler of the whole API. It knows no credential, so it refuses every remote caller alike.
func NewStandby(s Standby) http.Handler {
	decline := func(w http.ResponseWriter, r *http.Request) {
		refuse(w, http.StatusServiceUnavailable, api.WithKind(client.ErrStandby, s.Explain(r.Context())))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", decline)
	mux.HandleFunc(api.Page.Pattern, func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, api.PageAddress{URL: s.PageURL}) })
	mux.HandleFunc(api.Doctor.Pattern, func(w http.ResponseWriter, r *http.Request) { reply(w, http.StatusOK, s.Examine(r.Context())) })
	mux.Handle(api.Metrics.Pattern, metrics.StandbyHandler())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS != nil {
			// Its connection is from when this daemon led. The next one finds the leader.
			w.Header().Set("Connection", "close")
			refuse(w, http.StatusServiceUnavailable, api.WithKind(client.ErrStandby, errors.New("the daemon has become a standby: try again")))
			return
		}
		mux.ServeHTTP(w, r)
	})
}
