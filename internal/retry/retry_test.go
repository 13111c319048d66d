package retry

import (
	"testing"
	"time"
)

func TestPausesDoubleUpToTheLimitWithJitter(t *testing.T) {
	b, distinct := Backoff{First: time.Second, Max: 5 * time.Second}, map[time.Duration]bool{}
	for range 10 {
		for _, most := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 5 * time.Second, 5 * time.Second} {
			pause := b.Next()
			if distinct[pause] = true; pause < most/2 || pause > most {
				t.Fatalf("got %s, want between half of %s and all of it", pause, most)
			}
		}
		b.Reset()
	}
	if len(distinct) <= 4 {
		t.Errorf("no jitter: %v", distinct)
	}
}
