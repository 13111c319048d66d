package remote

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// maxLogLine is as for a log that is not followed.
const maxLogLine = 1000

// Follow sends the lines of the nodes' logs until ctx ends, or each log has. It fails only before it has sent anything.
func (r Runner) Follow(ctx context.Context, request api.FollowRequest, send func(context.Context, api.LogNews) error) error {
	if err := cmp.Or(api.WithKind(client.ErrInvalid, request.Check()), r.checkNodes(request.Nodes)); err != nil {
		return err
	}
	var following sync.WaitGroup
	for _, node := range request.Nodes {
		following.Go(func() {
			ended := r.followOn(ctx, node, request.LogsRequest, send)
			_ = send(ctx, api.LogNews{Node: node, Ended: ended}) // the caller may have gone
		})
	}
	following.Wait()
	return nil
}

// followOn returns why the log has ended.
func (r Runner) followOn(ctx context.Context, node string, request wire.LogsRequest, send func(context.Context, api.LogNews) error) string {
	ctx, cancel := context.WithTimeout(ctx, wire.MaxExecTimeout+answerGrace)
	defer cancel()
	var lines []string
	var complaint text.Last
	inLongLine := false
	splitter := text.Splitter{Limit: maxLogLine, Take: func(line string, goesOn bool) {
		// The rest of a long line is left out, as it could begin in the middle of a secret.
		if goesOn {
			line += "..."
		}
		if !inLongLine {
			lines = append(lines, r.State.Presentable(line))
		}
		inLongLine = goesOn
	}}
	end, err := r.State.Stream(ctx, node, wire.Request{Follow: &request}, func(chunk wire.Chunk) error {
		lines = nil
		splitter.Add(chunk.Stdout)
		_, _ = complaint.Write(chunk.Stderr) // it cannot fail
		if len(lines) == 0 {
			return nil
		}
		return send(ctx, api.LogNews{Node: node, Lines: lines})
	})
	if err != nil {
		return err.Error()
	}
	return cmp.Or(end.Error, r.State.Presentable(strings.Join(complaint.Lines(3), " ")), "its journal has closed")
}
