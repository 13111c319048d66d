package gate

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"golang.org/x/time/rate"
)

// The limits of callers that have no uplink yet. A whole fleet may call from one address, behind NAT.
const maxConnections, maxConnectionsEach = 4096, 1024

// The limits of an uplink. A message costs one unit, and another for each unitSize.
const (
	unitSize, unitsPerSecond, unitsAtOnce = 16 << 10, 200, 1000
	// maxValues bounds what a message decodes to: two bytes of JSON can stand for a large struct.
	maxValues = 200_000
)

var errTooManyValues = fmt.Errorf("a message has more than %d values, the limit", maxValues)

// newVet returns the check of one uplink's messages. It slows down a node that sends too much.
func newVet() func(context.Context, []byte) error {
	allowance := rate.NewLimiter(unitsPerSecond, unitsAtOnce)
	return func(ctx context.Context, message []byte) error {
		if err := allowance.WaitN(ctx, 1+len(message)/unitSize); err != nil || len(message) <= maxValues {
			return err
		}
		decoder := json.NewDecoder(bytes.NewReader(message))
		for range maxValues + 1 {
			if _, err := decoder.Token(); err != nil {
				return nil //nolint:nilerr // this is the end, or a fault that decoding reports
			}
		}
		return errTooManyValues
	}
}
