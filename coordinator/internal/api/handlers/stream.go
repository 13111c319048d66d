package handlers

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
)

// serveStream is serve for a stream. handle may call send from any goroutine, and can only refuse before it has.
// send waits while the caller does not read, and fails once ctx has ended.
func serveStream[In, Out any](mux *Mux, route api.Stream[In, Out], handle func(context.Context, In, func(context.Context, Out) error) error) {
	stream := func(w http.ResponseWriter, r *http.Request) {
		var in In
		if !decode(w, r, &in) {
			return
		}
		const buffered = 16
		parts := make(chan Out, buffered)
		send := func(ctx context.Context, part Out) error {
			select {
			case parts <- part:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		var refusal error
		go func() {
			defer close(parts)
			refusal = handle(r.Context(), in, send)
		}()
		// A write fails only when the caller has gone or has stopped reading, and then the request's context ends too.
		connection, encoder := http.NewResponseController(w), json.NewEncoder(w)
		_ = connection.SetWriteDeadline(time.Now().Add(route.Timeout))
		w.Header().Set("Content-Type", "application/jsonl")
		for part := range parts {
			_ = encoder.Encode(part)
			if len(parts) == 0 {
				_ = connection.Flush()
			}
		}
		if refusal != nil {
			refuse(w, http.StatusUnprocessableEntity, refusal)
		}
	}
	mux.handle(route.Pattern, route.Role, func(w http.ResponseWriter, r *http.Request) {
		breakOff(w, r, stream, func(cause error) bool { return cause != nil })
	})
}
