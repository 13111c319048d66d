package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/muster/muster/pkg/cluster"
)

var (
	// ErrNoDaemon is wrapped in the error of a call that found no daemon.
	ErrNoDaemon = errors.New("no daemon is running")
	// ErrFrozen is wrapped in the error of a call to a daemon that takes connections and answers nothing.
	ErrFrozen = errors.New("the daemon does not answer")
)

// Kind says why the daemon refused. Test for one with errors.Is.
type Kind string

// The kinds of refusal.
const (
	// ErrInvalid means that the request or the cluster file is wrong.
	ErrInvalid Kind = "invalid"
	// ErrNotFound means that the request names a node, a role or an agent that does not exist.
	ErrNotFound Kind = "not-found"
	// ErrNoCluster means that no cluster file has been applied.
	ErrNoCluster Kind = "no-cluster"
	// ErrConflict means that the request does not fit the cluster as it is now, as when a plan is stale.
	ErrConflict Kind = "conflict"
	// ErrConsentNeeded means that the plan does something that was not allowed.
	ErrConsentNeeded Kind = "consent-needed"
	// ErrRestored means that the state was restored from a backup, and no file has been applied since.
	ErrRestored Kind = "restored"
	// ErrUnavailable means that a node or the cloud has not answered. The same request may succeed later.
	ErrUnavailable Kind = "unavailable"
	// ErrStore means that the daemon cannot read or write its store.
	ErrStore Kind = "store"
	// ErrDenied means that the credential is unknown, expired, revoked or suspended.
	ErrDenied Kind = "denied"
	// ErrForbidden means that the credential's role may not do this.
	ErrForbidden Kind = "forbidden"
	// ErrStandby means that the daemon does not lead the cluster. Another may.
	ErrStandby Kind = "standby"
)

func (k Kind) Error() string { return string(k) }

// Error is the daemon's refusal.
type Error struct {
	// Status is the HTTP status.
	Status int `json:"-"`
	// Message names the cause and the fix.
	Message string `json:"message"`
	// Kind is empty where none fits.
	Kind Kind `json:"kind,omitempty"`

	mistakes *cluster.Error
}

func (e *Error) Error() string { return e.Message }

// Is reports whether target is the refusal's kind.
func (e *Error) Is(target error) bool { return e.Kind != "" && target == error(e.Kind) }

// Unwrap returns a *cluster.Error where the refusal is about keys of the cluster file. The daemon does not know their lines.
func (e *Error) Unwrap() error {
	if e.mistakes == nil {
		return nil
	}
	return e.mistakes
}

func refusalIn(response *http.Response, data []byte) *Error {
	var body struct {
		Error
		Problems []cluster.Problem
	}
	body.Status = response.StatusCode
	body.Message = fmt.Sprintf("the daemon answered %s: is it older than this program?", response.Status)
	if response.TLS != nil {
		body.Message = fmt.Sprintf("the daemon answered %s: is that the port of its --api, and is it as new as this program?", response.Status)
	}
	_ = json.Unmarshal(data, &body) // an unknown route has no JSON
	if len(body.Problems) > 0 {
		body.mistakes = &cluster.Error{Problems: body.Problems}
	}
	return &body.Error
}
