package gate

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAnUplinkThatFloodsIsSlowedDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		vet, began := newVet(), time.Now()
		for range unitsAtOnce + 10*unitsPerSecond {
			if err := vet(t.Context(), []byte("{}")); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(began).Round(time.Second); took != 10*time.Second {
			t.Errorf("the messages took %s of the fake clock, want 10s", took)
		}
	})
}
