package stream

import (
	"context"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

func shell(script string) Program {
	return func(ctx context.Context, stdout, stderr *os.File) error {
		command := host.Command{Name: "sh", Args: []string{"-c", script}, Stdout: stdout, Stderr: stderr, Grace: 100 * time.Millisecond}
		return host.NewLocal(wire.Machine).Run(ctx, command)
	}
}

func next(t *testing.T, s *Stream) *wire.Chunk {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	chunk, err := s.Next(ctx)
	if err != nil || len(chunk.Stdout)+len(chunk.Stderr) > wire.MaxChunk {
		t.Fatalf("got %v, or too large a chunk", err)
	}
	return chunk
}

func drain(t *testing.T, s *Stream) (stdout, stderr string, end wire.End) {
	t.Helper()
	for {
		chunk := next(t, s)
		stdout, stderr = stdout+string(chunk.Stdout), stderr+string(chunk.Stderr)
		if chunk.End != nil {
			return stdout, stderr, *chunk.End
		}
	}
}

func TestAStreamHasAllTheOutputAndTheEnd(t *testing.T) {
	const limit = 100_000
	for _, c := range []struct {
		script, stdout, stderr string
		end                    wire.End
	}{
		{"echo out; echo err >&2; exit 3", "out\n", "err\n", wire.End{Status: 3}},
		{"yes | head -c 1000000", strings.Repeat("y\n", limit/2), "", wire.End{Dropped: 900_000}},
		{"kill -KILL $$", "", "", wire.End{Status: -1, Error: "signal: killed"}},
	} {
		stdout, stderr, end := drain(t, Start(t.Context(), time.Minute, limit, shell(c.script)))
		if stdout != c.stdout || stderr != c.stderr || end != c.end {
			t.Errorf("%s gave %.20q (%d bytes), %q and %+v", c.script, stdout, len(stdout), stderr, end)
		}
	}
}

func TestAProgramThatIgnoresSignalsEndsAtItsTimeLimit(t *testing.T) {
	_, _, end := drain(t, Start(t.Context(), 50*time.Millisecond, 10, shell("trap '' TERM; exec yes")))
	if end.Status != -1 || !strings.Contains(end.Error, "time limit of 50ms") {
		t.Errorf("it ended with %+v", end)
	}
}

// timeout(1) makes a process group of its own.
func TestCancelEndsAllThatAProgramHasStarted(t *testing.T) {
	s := Start(t.Context(), time.Minute, 100, shell(`timeout 600 sh -c 'trap "" TERM; echo $$; exec sleep 600' & wait`))
	pid, err := strconv.Atoi(strings.TrimSpace(string(next(t, s).Stdout)))
	if err != nil {
		t.Fatal(err)
	}
	s.Cancel()
	<-s.Ended()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		// A process that has ended has no command line, whether or not it has been reaped.
		if words, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline"); len(words) == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%q still runs", words)
		}
	}
}

func TestAnAbandonedProgramRunsToItsEnd(t *testing.T) {
	s := Start(t.Context(), time.Minute, wire.MaxExecOutput, shell("yes | head -c 1000000; exit 7"))
	s.Abandon()
	<-s.Ended()
	if _, _, end := drain(t, s); end.Status != 7 {
		t.Errorf("it ended with %+v", end)
	}
}

func TestAChildThatIsLeftBehindDoesNotKeepTheStreamOpen(t *testing.T) {
	for _, child := range []string{"yes", "while echo more; do sleep 0.1; done"} {
		if _, _, end := drain(t, Start(t.Context(), time.Hour, 10, shell(child+" &"))); end.Status != 0 {
			t.Errorf("with %s it ended with %+v", child, end)
		}
	}
}
