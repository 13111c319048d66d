package api

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os/user"
	"strconv"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/internal/unixsock"
)

type callerKey struct{}

// WithCaller is the server's ConnContext. The kernel says who called, so no client can claim to be another.
func WithCaller(ctx context.Context, conn net.Conn) context.Context {
	uid, err := unixsock.PeerUID(conn)
	if err != nil {
		slog.Warn("cannot tell who has connected", "error", err)
		return ctx
	}
	return context.WithValue(ctx, callerKey{}, strconv.Itoa(uid))
}

// onSocket is false for a request that the status page has passed on.
func onSocket(r *http.Request) bool {
	_, isUnix := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return isUnix
}

func caller(r *http.Request) string {
	uid, known := r.Context().Value(callerKey{}).(string)
	if !known {
		return "unknown"
	} else if account, err := user.LookupId(uid); err == nil {
		return account.Username
	}
	return "uid " + uid
}

// audit records what the caller has done, before the caller is told.
func audit(r *http.Request, log *events.Log, node, format string, args ...any) {
	log.Add(events.Event{Kind: events.Command, User: caller(r), Node: node, Message: fmt.Sprintf(format, args...)})
	_ = log.Save() // the change stands; the log tries again, and reports failures
}
