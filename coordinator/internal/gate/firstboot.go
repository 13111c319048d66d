package gate

import (
	"errors"
	"github.com/muster/muster/coordinator/internal/doorman"
	"net/http"

	"github.com/muster/muster/coordinator/internal/firstboot"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/internal/wire"
)

// firstBoot answers a machine's Ignition. It tries again after a status from 500 up, and any other failure ends its boot.
func (g *Gate) firstBoot(agents *release.Offer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := firstboot.RequestOf(r)
		config, err := g.nodes.FirstBoot(request, doorman.AddressOf(r.RemoteAddr))
		_, refused := errors.AsType[*wire.Refusal](err)
		switch {
		case refused:
			refuse(w, err)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case request.Stage == firstboot.AgentStage:
			agents.Serve(w, r, request.Digest)
		default:
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Cache-Control", "no-store")
			_, _ = w.Write(config)
		}
	}
}
