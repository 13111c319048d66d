// Package handlers serves the routes that package api declares.
package handlers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

const maxRequest = 128 << 20

// serve registers a route. It decodes the request for handle, and encodes the answer or the refusal.
func serve[In, Out any](mux *http.ServeMux, route api.Route[In, Out], handle func(context.Context, In) (Out, error)) {
	mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
		var in In
		if r.ContentLength != 0 {
			decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&in); err != nil {
				err = fmt.Errorf("the daemon cannot read the request (%w): is it older than this command?", err)
				refuse(w, http.StatusBadRequest, api.WithKind(client.ErrInvalid, err))
				return
			}
		}
		var out Out
		err := route.ReadURL(r, &in)
		if err == nil {
			out, err = handle(r.Context(), in)
		}
		if err != nil {
			refuse(w, http.StatusUnprocessableEntity, err)
		} else if raw, isRaw := any(out).([]byte); isRaw {
			_, _ = w.Write(raw)
		} else {
			reply(w, http.StatusOK, out)
		}
	})
}

func reply(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // fails only when the caller has gone
}

func refuse(w http.ResponseWriter, status int, err error) {
	type problem struct {
		Path    string `json:"path,omitempty"`
		Message string `json:"message"`
	}
	var body struct {
		client.Error
		// Problems repeat the message by key, so that a caller who has the cluster file can add the lines.
		Problems []problem `json:"problems,omitempty"`
	}
	body.Message = err.Error()
	mistakes, hasMistakes := errors.AsType[*cluster.Error](err)
	if !errors.As(err, &body.Kind) && hasMistakes {
		body.Kind = client.ErrInvalid
	}
	// Where the error says more than its problems do, they cannot stand in for it.
	if hasMistakes && mistakes.Error() == body.Message {
		for _, p := range mistakes.Problems {
			body.Problems = append(body.Problems, problem{p.Path, p.Message})
		}
	}
	reply(w, status, body)
}
