package limits

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

const (
	mib = 1 << 20
	// memoryCap is in MiB. It is RLIMIT_DATA, which leaves out the address space that Go only reserves.
	memoryCap = 1024
	// longestRefusal keeps a refusal fit to read.
	longestRefusal = 64 << 10
)

func TestMain(m *testing.M) { os.Exit(harness.MainAsShipped(m)) }

// dir is where one case writes its files and runs its program.
type dir struct {
	*testing.T
	path string
}

func newDir(t *testing.T) dir { return dir{t, t.TempDir()} }

func (d dir) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// write returns the file's name.
func (d dir) write(name, contents string) string {
	d.Helper()
	d.must(os.WriteFile(filepath.Join(d.path, name), []byte(contents), 0o600))
	return name
}

// vast makes a file that is larger than the cap, and takes no room.
func (d dir) vast(name string) string {
	d.Helper()
	d.must(os.Truncate(filepath.Join(d.path, d.write(name, "")), 4*memoryCap*mib))
	return name
}

// capped runs its arguments under the cap, with endless input. The limit on CPU time only ends a program that has run away.
var capped = []string{"/bin/sh", "-c", fmt.Sprintf(`ulimit -d %d && ulimit -t 60 && exec "$@" </dev/zero`, memoryCap<<10), "sh"}

func (d dir) run(program string, args ...string) harness.Result {
	command := exec.CommandContext(d.Context(), capped[0], slices.Concat(capped[1:], []string{program}, args)...)
	// Each thread's bookkeeping counts, so the cap means the same on any machine only with as many of them.
	command.Dir, command.Env = d.path, []string{"GOMAXPROCS=2", "MUSTER_STATE_DIR=" + filepath.Join(d.path, "state")}
	return harness.Capture(command)
}

// refused checks for a refusal with these words. A Go program that runs out of memory exits with 2.
func (d dir) refused(result harness.Result, says ...string) {
	d.Helper()
	if result.Code != 1 || len(result.Stderr) > longestRefusal {
		d.Fatalf("exit status %d with %d bytes on stderr, want 1 and a short refusal:\n%.500s", result.Code, len(result.Stderr), result.Stderr)
	}
	harness.Contains(d, result.Stderr, says...)
}

func (d dir) accepted(result harness.Result) {
	d.Helper()
	if result.Code != 0 {
		d.Fatalf("exit status %d:\n%.500s", result.Code, result.Stderr)
	}
}

// numbered joins n copies of a format, which is given each copy's number.
func numbered(n int, format string) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, format, i)
	}
	return out.String()
}

// filled repeats an item to just under a size.
func filled(size int, item string) string { return strings.Repeat(item, (size-1024)/len(item)) }

// aliasBomb is a few lines of YAML that stand for a billion values.
func aliasBomb() string {
	bomb := "a0: &a0 [x]\n"
	for i := range 10 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 8))
	}
	return bomb
}

func zipped(data string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(data)) // the writer is memory
	_ = w.Close()
	return out.String()
}

// zeros unpacks to so many MiB, as gzip's members add up.
func zeros(size int) string { return strings.Repeat(zipped(string(make([]byte, mib))), size) }
