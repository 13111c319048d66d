package process

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/muster/muster/test/harness"
)

func TestProgressIsRedrawnOnlyOnATerminal(t *testing.T) {
	f := start(t)
	f.Write("cluster.yaml", f.workers(2))
	apply := f.Command(t.Context(), "apply", "-f", "cluster.yaml")
	apply.Env = append(apply.Env, "TERM=xterm")
	terminal, err := pty.StartWithSize(apply, &pty.Winsize{Rows: 24, Cols: 80})
	must(t, err)
	defer terminal.Close()
	_, err = terminal.WriteString("y\n")
	must(t, err)
	shown, _ := io.ReadAll(terminal) // a closed terminal reads as an error
	must(t, apply.Wait())
	harness.Contains(t, string(shown), "Make these changes?", "  demo-worker-1  ready", "A\x1b[J", "2 nodes ready")

	f.Write("cluster.yaml", f.workers(3))
	piped := f.Try(applyYes...)
	harness.Contains(t, piped.Stderr, "] demo-worker-2: ready\n")
	must(t, equal(strings.Contains(piped.Stdout+piped.Stderr, "\x1b"), false))
}

func TestInterruptLeavesTheWorkGoing(t *testing.T) {
	f := start(t)
	relay, coordinator := f.relayed()
	relay.cutOff(f.primary + ".2") // holds the first node back, so that apply is still waiting
	f.Write("cluster.yaml", f.workers(2)+"coordinator: {"+coordinator+"}\n")
	apply := f.Command(t.Context(), applyYes...)
	pipe, err := apply.StderrPipe()
	must(t, err)
	must(t, apply.Start())
	progress := bufio.NewReader(pipe)
	_, err = progress.ReadString('\n')
	must(t, err)
	must(t, apply.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(progress)
	must(t, err)
	_ = apply.Wait()
	must(t, equal(apply.ProcessState.ExitCode(), 1))
	harness.Contains(t, string(rest), "interrupted: the daemon carries on")

	f.AwaitPhase("demo-worker-1", "ready")
	f.Refuses(append(applyYes, "--timeout", "1s"), "not done after 1s", "1 of 2 nodes not ready", "demo-worker-0: booting")
	f.Eventually("why finds the cause", func() error { return equal(f.Why("demo-worker-0").Finding.ID, "no-route") })
	relay.cutOff("")
	f.AwaitPhase("demo-worker-0", "ready")
}
