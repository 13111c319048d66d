package handlers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os/user"
	"strconv"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/unixsock"
	"github.com/muster/muster/pkg/client"
)

// way is how a request has come.
type way int

const (
	// byPage is for what the status page passes on. It is the zero value because it may do the least.
	byPage way = iota
	bySocket
	byCredential
)

// caller is who has made a request.
type caller struct {
	way
	role api.Role
	// id is a credential's name, or the uid at the other end of the socket.
	id string
}

type callerKey struct{}

func callerOf(ctx context.Context) caller {
	if c, known := ctx.Value(callerKey{}).(caller); known {
		return c
	}
	return caller{way: byPage, role: api.Reader}
}

// OnSocket is the ConnContext of the socket's server. The kernel says who called, so no client can claim to be another.
func OnSocket(ctx context.Context, conn net.Conn) context.Context {
	c := caller{way: bySocket, role: api.Admin}
	if uid, err := unixsock.PeerUID(conn); err != nil {
		slog.Warn("cannot tell who has connected", "error", err)
	} else {
		c.id = strconv.Itoa(uid)
	}
	return context.WithValue(ctx, callerKey{}, c)
}

// name is for the events.
func (c caller) name() string {
	if c.way == byCredential {
		return c.id
	} else if c.id == "" {
		return "unknown"
	} else if account, err := user.LookupId(c.id); err == nil {
		return account.Username
	}
	return "uid " + c.id
}

// seesOutput is false for a remote reader, since what a node prints may hold a secret that muster does not know.
func (c caller) seesOutput() bool { return c.way != byCredential || c.role.Covers(api.Operator) }

// maxReaderRequest is ample, as none of a reader's routes has a body.
const maxReaderRequest = 64 << 10

// guard lets a request through if its caller has a route's role.
func (d *Daemon) guard(needed api.Role, next http.HandlerFunc) http.HandlerFunc {
	allowed := func(w http.ResponseWriter, r *http.Request) {
		c := callerOf(r.Context())
		if !c.role.Covers(needed) {
			err := fmt.Errorf("%s has the role %s, and this needs %s: ask an admin to do it, or for that role", c.name(), c.role, needed)
			refuse(w, http.StatusForbidden, api.WithKind(client.ErrForbidden, err))
			return
		}
		if needed == api.Reader {
			r.Body = http.MaxBytesReader(w, r.Body, maxReaderRequest)
		}
		next(w, r)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if r.TLS == nil {
			allowed(w, r)
			return
		}
		pass, err := d.Access.Admit(r.Context(), r.TLS.PeerCertificates)
		if err != nil {
			w.Header().Set("Connection", "close")
			refuse(w, http.StatusUnauthorized, err)
			return
		}
		defer pass.Done()
		ctx := context.WithValue(pass.Context, callerKey{}, caller{byCredential, pass.Role, pass.Name})
		breakOff(w, r.WithContext(ctx), allowed, func(cause error) bool { return errors.Is(cause, client.ErrDenied) })
	}
}

// breakOff serves a request. If its context ends with a cause that counts, it breaks the answer off, so that no caller takes it for a whole one.
func breakOff(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc, counts func(cause error) bool) {
	struck := func() bool { return counts(context.Cause(r.Context())) }
	done := make(chan struct{})
	stop := context.AfterFunc(r.Context(), func() {
		defer close(done)
		if struck() { // the caller may have stopped reading or sending, and the handler be waiting for it
			connection := http.NewResponseController(w)
			_, _ = connection.SetWriteDeadline(time.Now()), connection.SetReadDeadline(time.Now())
		}
	})
	serve(w, r)
	if !stop() {
		<-done
	}
	if struck() {
		panic(http.ErrAbortHandler)
	}
}
