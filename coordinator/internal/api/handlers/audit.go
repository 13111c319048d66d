package handlers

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
	"github.com/muster/muster/pkg/client"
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
func onSocket(ctx context.Context) bool {
	_, isUnix := ctx.Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return isUnix
}

func caller(ctx context.Context) string {
	uid, known := ctx.Value(callerKey{}).(string)
	if !known {
		return "unknown"
	} else if account, err := user.LookupId(uid); err == nil {
		return account.Username
	}
	return "uid " + uid
}

// audit records what the caller has done, before the caller is told.
func (d *Daemon) audit(ctx context.Context, node, format string, args ...any) {
	d.State.Events.Add(client.Event{Kind: events.Command, User: caller(ctx), Node: node, Message: fmt.Sprintf(format, args...)})
	_ = d.State.Events.Save() // the change stands; the log tries again, and reports failures
}
