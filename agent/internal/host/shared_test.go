package host_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
)

// hold opens a file as a bind mount would: it stays with the inode. The function reads it.
func hold(t *testing.T, path string) func() string {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return func() string {
		data, _ := io.ReadAll(io.NewSectionReader(file, 0, 1<<30))
		return string(data)
	}
}

func setShared(t *testing.T, h host.Host, text string) {
	t.Helper()
	if _, err := host.EditShared(h, "/etc/hosts", func(string) string { return text }); err != nil {
		t.Fatal(err)
	}
}

func TestASharedFileChangesForThoseWhoHoldIt(t *testing.T) {
	h := hosttest.New(t)
	setShared(t, h, "first\n")
	original := hold(t, h.Root()+"/etc/hosts")
	setShared(t, h, "second\n")
	twin := hold(t, h.Root()+"/etc/.hosts.muster")
	check := func(want string) {
		t.Helper()
		if setShared(t, h, want); h.Get("/etc/hosts") != want || original() != want || twin() != want {
			t.Errorf("the file has %q, the original %q and the twin %q; want %q", h.Get("/etc/hosts"), original(), twin(), want)
		}
	}
	check("a much longer text\n")
	check("short\n")

	h.Put("/etc/hosts", "the operator's\n")
	if original() != "the operator's\n" {
		t.Error("the name no longer leads to the original")
	}
	check("the operator's\n")
	if info, err := os.Stat(h.Root() + "/etc/.hosts.muster"); err != nil || info.Mode() != 0o644 {
		t.Errorf("the twin is %v (%v), and must be as readable as the file", info, err)
	}
}

func TestAKillLeavesASharedFileWhole(t *testing.T) {
	if testing.Short() {
		t.Skip("kills real processes")
	}
	texts := []string{strings.Repeat("127.1.0.1 one\n", 40000), strings.Repeat("127.1.0.22 another\n", 9000)}
	const rootVariable = "MUSTER_TEST_WRITER_ROOT"
	if root := os.Getenv(rootVariable); root != "" {
		for i := 0; ; i++ {
			fmt.Println()
			setShared(t, host.NewProcess(root, nil), texts[i%2])
		}
	}
	h := hosttest.New(t)
	h.Put("/etc/hosts", texts[1])
	original := hold(t, h.Root()+"/etc/hosts")
	for round := range 12 {
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		writer.Env = append(os.Environ(), rootVariable+"="+h.Root())
		output, err := writer.StdoutPipe()
		if err != nil || writer.Start() != nil {
			t.Fatal("cannot start the writer", err)
		}
		if _, err := bufio.NewReader(output).ReadByte(); err != nil {
			t.Fatal(err)
		}
		// Reading takes about as long as writing, so each round's kill comes at a later point.
		for range round {
			original()
		}
		_ = writer.Process.Kill()
		_ = writer.Wait()
		left := h.Get("/etc/hosts")
		if left != texts[0] && left != texts[1] {
			t.Fatalf("kill %d left %d bytes that are neither text", round, len(left))
		}
		if setShared(t, h, left); original() != left {
			t.Fatalf("after kill %d, the next run did not mend the original", round)
		}
	}
}
