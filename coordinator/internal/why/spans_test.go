package why_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/why"
	"github.com/muster/muster/internal/wire"
)

func TestSpans(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(1000+seconds, 0) }
	report := wire.Report{Steps: []wire.StepReport{ // the node's clock is an hour ahead, and hosts ran again later
		{Name: "hosts", Started: at(9000), Finished: at(9001)}, {Name: "units", Started: at(3630), Finished: at(3634)}}}
	record := func(generation uint64, requested, active, enrolled, ready time.Time, report wire.Report) (r roster.Record) {
		r.Planned, r.Generation, r.Requested, r.Active, r.Enrolled, r.Ready, r.Report = at(1), generation, requested, active, enrolled, ready, report
		return r
	}
	for want, record := range map[string]roster.Record{
		"queue 99 ": {Seat: roster.Seat{Planned: at(1)}},
		"queue 1 cloud 8 boot 20 steps 5 map[units:4]": record(1, at(2), at(10), at(30), at(35), report),
		"cloud 3 boot 0 steps 45 map[]":                record(2, at(52), at(56), at(55), time.Time{}, wire.Report{}),
	} {
		got := ""
		for _, span := range why.Spans(&roster.Node{Record: record}, at(100)).Spans {
			if got += fmt.Sprint(span.Stage, " ", span.End.Sub(span.Start).Seconds(), " "); span.Steps != nil {
				got += fmt.Sprint(span.Steps)
			}
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
