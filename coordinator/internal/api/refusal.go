package api

import (
	"errors"

	"github.com/muster/muster/internal/cluster"
)

// refusal is the body of a 422.
type refusal struct {
	Message string `json:"message"`
	// Problems repeat the message by key, so that a caller who has the cluster file can add the lines.
	Problems []problem `json:"problems,omitempty"`
}

type problem struct {
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
}

func refusalOf(err error) refusal {
	r := refusal{Message: err.Error()}
	// Where the error says more than its problems do, they cannot stand in for it.
	if mistakes, ok := errors.AsType[*cluster.Error](err); ok && mistakes.Error() == r.Message {
		for _, p := range mistakes.Problems {
			r.Problems = append(r.Problems, problem{p.Path, p.Message})
		}
	}
	return r
}
