//go:build bench

package rig

import (
	"math"
	"time"
)

// PushPull is memberlist's interval in a cluster of this size, which grows from 32 members on.
func PushPull(configured time.Duration, members int) time.Duration {
	return configured * time.Duration(max(1, math.Ceil(math.Log2(float64(members)))-4))
}
