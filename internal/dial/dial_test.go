package dial

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestFirst(t *testing.T) {
	for _, test := range []struct {
		addresses []string
		index     int
		takes     time.Duration
	}{
		{[]string{"up", "up"}, 0, 0},
		{[]string{"down", "down", "up"}, 2, 0},
		{[]string{"frozen", "down", "up"}, 2, headStart},
		{[]string{"slow", "down"}, 0, 5 * headStart},
		{[]string{"frozen", "down"}, -1, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			began := time.Now()
			conn, index, failures := First(ctx, test.addresses, func(ctx context.Context, address string) (net.Conn, error) {
				switch address {
				case "down":
					return nil, errors.New("refused")
				case "frozen":
					<-ctx.Done()
					return nil, ctx.Err()
				case "slow":
					time.Sleep(5 * headStart)
				}
				conn, _ := net.Pipe()
				return conn, nil
			})
			if conn == nil && errors.Is(failures[0], context.DeadlineExceeded) && failures[1] != nil {
				index = -1
			}
			if took := time.Since(began); index != test.index || took != test.takes {
				t.Errorf("%v gave %d after %s of the fake clock (%v)", test.addresses, index, took, failures)
			}
		})
	}
}
