// Package link carries the uplink's messages, and notices when the far end falls silent.
package link

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

const (
	heartbeat = 5 * time.Second
	silence   = 3 * heartbeat
	// Late is the silence after which a heartbeat should have come, and Overdue that after which it has been missed.
	Late    = heartbeat + 250*time.Millisecond
	Overdue = heartbeat + 1500*time.Millisecond
	// transfer bounds one message, which may hold a large config.
	transfer = 5 * time.Minute
)

var errSilent = errors.New("the far end has fallen silent")

// ErrRefused is in the error of a link that ended over what the far end sent.
var ErrRefused = errors.New("refused a message")

// End is one side of an uplink.
type End[In, Out any] struct {
	// MaxIn is the size of the largest message to accept.
	MaxIn int64
	// Vet, which may be nil, sees each message before it is decoded. An error ends the link.
	Vet func(context.Context, []byte) error
	// Receive handles one message. An error ends the link.
	Receive func(In) error
	// Next returns what there is to send, or nil. It is asked at the start, after each message sent and when Wake fires.
	Next func() *Out
	Wake <-chan struct{}
}

// Run closes conn, and returns why, when either direction fails or ctx ends.
func (e End[In, Out]) Run(ctx context.Context, conn *websocket.Conn) error {
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(e.MaxIn)
	ctx, end := context.WithCancelCause(ctx)
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { end(e.send(ctx, conn)) })
	for {
		if err := e.receive(ctx, conn); err != nil {
			end(err)
			return context.Cause(ctx)
		}
	}
}

func (e End[In, Out]) receive(ctx context.Context, conn *websocket.Conn) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(silence, func() { cancel(errSilent) })
	defer deadline.Stop()

	var data []byte
	_, reader, err := conn.Reader(ctx)
	if err == nil {
		deadline.Reset(transfer)
		data, err = io.ReadAll(reader)
	}
	if errors.Is(err, websocket.ErrMessageTooBig) {
		return fmt.Errorf("%w: it has more than %d MiB, the limit", ErrRefused, e.MaxIn>>20)
	} else if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if e.Vet != nil {
		err = e.Vet(ctx, data)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var message In
	if err == nil {
		err = json.Unmarshal(data, &message)
	}
	if err == nil {
		err = e.Receive(message)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return nil
}

func (e End[In, Out]) send(ctx context.Context, conn *websocket.Conn) error {
	idle := time.NewTimer(heartbeat)
	defer idle.Stop()
	for {
		message := e.Next()
		if message == nil {
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-e.Wake:
				continue
			case <-idle.C:
				message = new(Out)
			}
		}
		writing, cancel := context.WithTimeout(ctx, transfer)
		err := write(writing, conn, message)
		cancel()
		if err != nil {
			return err
		}
		idle.Reset(heartbeat)
	}
}

// streamer is a message that may be too large to encode in memory for each of many links.
type streamer interface {
	HasFiles() bool
	Encode(io.Writer) error
}

func write(ctx context.Context, conn *websocket.Conn, message any) error {
	large, ok := message.(streamer)
	if !ok || !large.HasFiles() {
		return wsjson.Write(ctx, conn, message)
	}
	w, err := conn.Writer(ctx, websocket.MessageText)
	if err != nil {
		return err
	}
	if err := large.Encode(w); err != nil {
		return err
	}
	return w.Close()
}
