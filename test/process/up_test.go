package process

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/test/harness"
)

var stopHint = regexp.MustCompile(`To stop it: kill (\d+)`)

// daemonsIn returns the daemons that up says it started. When the test ends, their cluster is destroyed and they are stopped.
func (f fleet) daemonsIn(said string) (pids []int) {
	for _, match := range stopHint.FindAllStringSubmatch(said, -1) {
		pid, err := strconv.Atoi(match[1])
		must(f.T, err)
		pids = append(pids, pid)
		f.T.Cleanup(func() {
			if err := f.Try("destroy", "--yes").Err(); err != nil {
				f.T.Errorf("cannot clean up: %v", err)
			}
			must(f.T, syscall.Kill(pid, syscall.SIGTERM))
			f.Eventually("the daemon has ended", func() error {
				_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
				return equal(err != nil, true)
			})
		})
	}
	return pids
}

func TestUpStartsOneDaemonAndApplies(t *testing.T) {
	queue.Join(t)
	f := prepare(t, 32+os.Getpid()%64, 2*int(ranges.Add(1)%128))
	f.Write("cluster.yaml", f.workers(1))
	f.Refuses([]string{"up", "-f", "cluster.yaml", "--set", "roles.Worker.count=x"}, "--set roles.Worker.count: ")
	_, err := os.Stat(f.StateDir)
	must(t, equal(os.IsNotExist(err), true))

	// Nobody answers these, so each ends at its question.
	var results [2]harness.Result
	var both sync.WaitGroup
	for i := range results {
		both.Go(func() { results[i] = f.Try("up", "-f", "cluster.yaml") })
	}
	both.Wait()
	pids := f.daemonsIn(results[0].Stderr + results[1].Stderr)
	must(t, equal(len(pids), 1))
	for _, result := range results {
		harness.Contains(t, result.Stderr, "no answer came")
	}
	session, err := unix.Getsid(pids[0])
	must(t, err)
	must(t, equal(session, pids[0]))
	log, err := os.Stat(filepath.Join(f.StateDir, "daemon.log"))
	must(t, err)
	must(t, equal(log.Mode().Perm(), 0o600))

	// With a file on standard input, the answer comes from the terminal.
	up := f.Command(t.Context(), "up", "-f", "cluster.yaml", "-f", "-")
	up.Stdin = strings.NewReader("roles: {Worker: {count: 2}}")
	terminal, err := pty.StartWithAttrs(up, nil, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: syscall.Stdout})
	must(t, err)
	defer terminal.Close()
	_, err = terminal.WriteString("y\n")
	must(t, err)
	shown, _ := io.ReadAll(terminal) // a closed terminal reads as an error
	must(t, equal(len(f.daemonsIn(string(shown))), 0))
	harness.Contains(t, string(shown), "Make these changes?", "2 nodes ready")
	must(t, up.Wait())
}
