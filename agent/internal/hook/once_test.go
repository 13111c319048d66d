package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/wire"
)

type memory map[string][]byte

func (m memory) Save(name string, v any) (err error) {
	m[name], err = json.Marshal(v)
	return err
}

func (m memory) Load(name string, v any) error {
	if m[name] == nil {
		return nil
	}
	return json.Unmarshal(m[name], v)
}

func TestAScriptRunsAgainOnlyForAnotherTryAfterAFailure(t *testing.T) {
	disk, runs := memory{}, 0
	for i, c := range []struct {
		id    wire.Once
		fails bool
		want  string
	}{
		{wire.Once{ID: 1}, true, "[run 1] it failed"},
		{wire.Once{ID: 1}, false, "[run 1] it failed"},
		{wire.Once{ID: 1, Try: 1}, false, "[run 2] <nil>"},
		{wire.Once{ID: 1, Try: 2}, false, "[run 2] <nil>"},
		{wire.Once{ID: 2}, false, "[run 3] <nil>"},
	} {
		restarted := &Once{Store: disk, Tasks: &sync.WaitGroup{}}
		result, err := restarted.Run(t.Context(), c.id, func() (Result, error) {
			runs++
			return Result{Output: []string{fmt.Sprint("run ", runs)}}, map[bool]error{true: errors.New("it failed")}[c.fails]
		})
		if got := fmt.Sprint(result.Output, " ", err); got != c.want {
			t.Errorf("request %d gave %s, want %s", i, got, c.want)
		}
	}
}

func TestAScriptOutlivesItsCallerButNotItsAgent(t *testing.T) {
	disk, release, id := memory{}, make(chan struct{}), wire.Once{ID: 1}
	again := func() (Result, error) { return Result{}, errors.New("it ran again") }
	once := &Once{Store: disk, Tasks: &sync.WaitGroup{}}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := once.Run(gone, id, func() (Result, error) {
		<-release
		return Result{}, nil
	}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}

	afterACrash := &Once{Store: maps.Clone(disk), Tasks: &sync.WaitGroup{}}
	if _, err := afterACrash.Run(t.Context(), id, again); err == nil || !strings.Contains(err.Error(), "nobody knows how far it came") {
		t.Errorf("after a crash it gave %v", err)
	}
	close(release)
	if _, err := once.Run(t.Context(), id, again); err != nil {
		t.Errorf("a later caller got %v", err)
	}
}
