package host_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/internal/wire"
)

func TestChildCannotNotifySystemd(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", "/run/notify")
	t.Setenv("OTHER", "kept")
	got, err := host.Output(t.Context(), host.NewLocal(wire.Machine), "sh", "-c", `echo "${NOTIFY_SOCKET-unset} $OTHER"`)
	if got != "unset kept\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOutputExplainsFailure(t *testing.T) {
	_, err := host.Output(t.Context(), host.NewLocal(wire.Machine), "sh", "-c", "echo no luck >&2; exit 3")
	if host.ExitCode(err) != 3 || !strings.HasSuffix(err.Error(), "no luck") {
		t.Errorf("error = %v", err)
	}
}

func TestCancelKillsTheGroup(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_, _ = bufio.NewReader(r).ReadString('\n')
		cancel()
	}()
	err = host.NewLocal(wire.Machine).Run(ctx, host.Command{Name: "sh", Args: []string{"-c", "(echo; sleep 20; echo survived) & wait"}, Stdout: w})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
	_ = w.Close()
	if rest, _ := io.ReadAll(r); len(rest) > 0 {
		t.Errorf("the grandchild printed %q", rest)
	}
}

func TestProcessStaysInItsRoot(t *testing.T) {
	outside, root := t.TempDir(), t.TempDir()
	h := host.NewProcess(root, nil)
	if err := os.Symlink(outside, filepath.Join(root, "etc")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"/etc/hosts", "../" + filepath.Base(outside) + "/hosts"} {
		if _, err := host.WriteFile(h, name, []byte("x"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := h.Run(t.Context(), host.Command{Name: "touch", Args: []string{outside + "/ran"}}); !errors.Is(err, host.ErrConfined) {
		t.Errorf("Run: %v", err)
	}
	if entries, _ := os.ReadDir(outside); len(entries) > 0 {
		t.Errorf("outside the root: %v", entries)
	}
}

func TestWriteAndEdit(t *testing.T) {
	h := hosttest.New(t)
	h.Put("/etc/.a.muster~", "left by a kill")
	for i, c := range []struct {
		mode    os.FileMode
		changed bool
	}{{0o644, true}, {0o644, false}, {0o640, true}} {
		if changed, err := host.WriteFile(h, "/etc/a", []byte("one"), c.mode); changed != c.changed || err != nil {
			t.Errorf("write %d: changed = %v, error = %v", i, changed, err)
		}
	}
	if _, err := host.EditFile(h, "/etc/a", func(old string) string { return old + " two" }); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(h.Root() + "/etc/a")
	if names := host.List(h, "/etc", "*"); err != nil || info.Mode() != 0o640 || h.Get("/etc/a") != "one two" || len(names) != 1 {
		t.Errorf("/etc holds %v; a is %v (%v) with %q", names, info, err, h.Get("/etc/a"))
	}
}
