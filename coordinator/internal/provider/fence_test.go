package provider

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
)

func TestAnOpenConnectionCarriesNothingPastTheFence(t *testing.T) {
	near, far := net.Pipe()
	arrived := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(far)
		arrived <- all
	}()
	var deposed error
	dial := Fence(func() error { return deposed }).Around(func(context.Context, string, string) (net.Conn, error) { return near, nil })
	conn, _ := dial(t.Context(), "", "")
	_, _ = conn.Write([]byte("in time"))
	deposed = errors.New("deposed")
	_, err := conn.Write([]byte("late"))
	conn.Close()
	if got := string(<-arrived); got != "in time" || !errors.Is(err, deposed) {
		t.Errorf("%q has arrived, and the last write gave %v", got, err)
	}
}
