package health

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/setting"
)

// states gives a judge one answer every five seconds, "+" for a pass, and returns the first letter of each state.
func states(answers string) string {
	now := time.Now()
	j := newJudge(setting.Health{}.WithDefaults(), now)
	var letters []byte
	for _, a := range answers {
		letters = append(letters, j.take(answer{passed: a == '+'}, now).State[0])
		now = now.Add(5 * time.Second)
	}
	return string(letters)
}

func TestAnswersAddUpToAState(t *testing.T) {
	for name, c := range map[string][2]string{
		"a slow start":                            {"--+++", "wwddd"},
		"no start, and then a late one":           {"-----+", "wwwffd"},
		"one pass just after a change":            {"+----", "dwwff"},
		"a few failures are borne, and not three": {"+++++++--+---+", "ddddddddddddfd"},
		"a second relapse has to prove itself":    {"+++++++---+---++", "dddddddddfdddffd"},
	} {
		if got := states(c[0]); got != c[1] {
			t.Errorf("%s: %s gives %s, want %s", name, c[0], got, c[1])
		}
	}
}

func TestAFlappingProbeChangesTheStateOnlyAFewTimes(t *testing.T) {
	for _, pattern := range []string{"+-", "+---", "+++---", "++++++++++++---"} {
		const hour = 720
		got, changes := states(strings.Repeat(pattern, hour/len(pattern))), 0
		for i := 1; i < len(got); i++ {
			if got[i] != got[i-1] {
				changes++
			}
		}
		if changes > 12 {
			t.Errorf("an hour of %s makes %d changes", pattern, changes)
		}
	}
}

func TestProbes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/broken", http.StatusFound)
		case "/broken":
			http.Error(w, "no \x1b[2Jdatabase", http.StatusInternalServerError)
		case "/slow":
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	secure := httptest.NewTLSServer(http.NotFoundHandler())
	defer secure.Close()
	address := server.Listener.Addr().String()
	for _, c := range []struct {
		health setting.Health
		passes bool
		says   string
	}{
		{setting.Health{HTTP: server.URL + "/?token=hidden"}, true, server.URL + " answered 200 OK"},
		{setting.Health{HTTP: server.URL + "/moved"}, true, "answered 302"},
		{setting.Health{HTTP: server.URL + "/broken"}, false, "answered 500 Internal Server Error"},
		{setting.Health{HTTP: server.URL + "/slow?hidden", Timeout: setting.Duration(time.Millisecond)}, false, "no answer within 1ms"},
		{setting.Health{HTTP: secure.URL + "/hidden"}, false, "certificate"},
		{setting.Health{HTTP: secure.URL, InsecureSkipVerify: true}, false, "answered 404"},
		{setting.Health{TCP: address}, true, "accepted a connection"},
		{setting.Health{TCP: "127.0.0.1:1"}, false, "127.0.0.1:1 gave no answer: connect: connection refused"},
	} {
		c.health.Timeout = cmp.Or(c.health.Timeout, setting.Duration(time.Minute))
		got := probe(t.Context(), step.Input{}, c.health)
		said := got.summary + strings.Join(got.output, "\n")
		if got.passed != c.passes || !strings.Contains(said, c.says) || strings.Contains(said, "hidden") || strings.Contains(said, "\x1b") {
			t.Errorf("%+v: got %+v, want %t and %q", c.health, got, c.passes, c.says)
		}
	}
}

func TestOnlyASlowProbeThatPassesIsRunLessOften(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		passed             bool
		took, since, least time.Duration
		most               time.Duration
	}{
		"a quick pass":       {true, ms, 0, 10 * ms, 25 * ms},
		"a slow pass":        {true, 200 * ms, 0, 2000 * ms, 2000 * ms},
		"a very slow pass":   {true, 2000 * ms, 0, 3000 * ms, 3000 * ms},
		"a slow failure":     {false, 2000 * ms, 0, 10 * ms, 25 * ms},
		"a pass, much later": {true, 200 * ms, time.Minute, 5000 * ms, 5000 * ms},
	} {
		start := time.Now()
		j, now := newJudge(setting.Health{}.WithDefaults(), start), start.Add(c.since+c.took)
		j.take(answer{passed: c.passed}, now)
		if got := j.pause(now.Add(-c.took), now); got < c.least || got > c.most {
			t.Errorf("%s is followed by %s, want %s to %s", name, got, c.least, c.most)
		}
	}
}
