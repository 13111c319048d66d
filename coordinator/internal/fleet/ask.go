package fleet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

const maxLineLength = 2000

// ErrSilent means that a node could not be asked, or that its answer was lost.
var ErrSilent = api.WithKind(client.ErrUnavailable, errors.New("its uplink is silent"))

// Ask sends a node a request, and returns its output as plain lines, also when it failed there. ctx must have a deadline.
// A hook ends with ctx.
func (f *Fleet) Ask(ctx context.Context, name string, request wire.Request) (output []string, err error) {
	request.ID = rand.Uint64()
	replies := make(chan wire.Reply, 1)
	var l *Link
	f.locked(func() {
		if _, err = f.find(name); err != nil {
			return
		}
		if l = f.links[name]; l != nil {
			l.asked[request.ID], l.unsent.Requests = replies, append(l.unsent.Requests, request)
			l.Wake.Ring()
		}
	})
	if err != nil {
		return nil, err
	} else if l == nil {
		return nil, fmt.Errorf("cannot ask %s: %w", name, ErrSilent)
	}
	defer f.locked(func() { delete(l.asked, request.ID) })

	select {
	case <-ctx.Done():
		if request.Hook != nil {
			// An agent of any release kills its requests when their uplink closes, and opens the next only once they have ended.
			l.Close()
		}
		return nil, fmt.Errorf("%s did not answer: %w", name, context.Cause(ctx))
	case reply, answered := <-replies:
		if !answered {
			return nil, fmt.Errorf("%s did not answer: %w", name, ErrSilent)
		}
		for _, line := range reply.Output {
			output = append(output, text.Line(line, maxLineLength))
		}
		if reply.Error != "" {
			err = errors.New(text.Line(reply.Error, maxLineLength))
		}
		return output, err
	}
}

func (l *Link) deliver(replies []wire.Reply) {
	for _, reply := range replies {
		if waiting := l.asked[reply.ID]; waiting != nil {
			delete(l.asked, reply.ID)
			waiting <- reply
		}
	}
}

func (l *Link) abandonRequests() {
	for id, waiting := range l.asked {
		delete(l.asked, id)
		close(waiting)
	}
}
