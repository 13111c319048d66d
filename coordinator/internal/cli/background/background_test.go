package background

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// script returns a program that stands in for a daemon that never answers.
func script(t *testing.T, body string) string {
	path := filepath.Join(t.TempDir(), "muster")
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o700))
	return path
}

func TestAFailedStartGivesItsOwnCause(t *testing.T) {
	dir := t.TempDir()
	for _, cause := range []string{"muster: the first cause", "a crash", "muster: the last cause"} {
		started, err := Ensure(t.Context(), script(t, "echo '"+cause+"' >&2; exit 3"), dir)
		want := "(exit status 3); its log is " + dir + "/daemon.log\n  " + strings.TrimPrefix(cause, "muster: ")
		if started != nil || err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v and %v, want %q", started, err, want)
		}
	}
}

func TestTheWaitsEnd(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	p, err := start(script(t, "exec sleep 600"), dir)
	must(t, err)
	defer func() { must(t, syscall.Kill(p.PID, syscall.SIGKILL)) }()
	if started, err := await(ctx, p, dir); started == nil || err == nil || !strings.HasPrefix(err.Error(), "gave up after") {
		t.Errorf("for a silent daemon: got %v and %v", started, err)
	}
	lock, err := lockDir(ctx, dir)
	must(t, err)
	defer lock.Close()
	if _, err := lockDir(ctx, dir); err == nil || !strings.Contains(err.Error(), "another muster up") {
		t.Errorf("for a lock that is held: got %v", err)
	}
}

func TestTheDaemonInheritsOnlyWhatItNeeds(t *testing.T) {
	t.Setenv("OS_PASSWORD", "needed")
	t.Setenv("DB_PASSWORD", "private")
	dir := t.TempDir()
	// Unlike os.Open, this leaves the descriptor open across exec, as a shell does.
	fd, err := syscall.Open(filepath.Join(dir, "private"), syscall.O_CREAT|syscall.O_WRONLY, 0o600)
	must(t, err)
	defer syscall.Close(fd)
	p, err := start(script(t, "env; ls -l /proc/$$/fd"), dir)
	must(t, err)
	<-p.ended
	log, err := os.ReadFile(p.Log)
	must(t, err)
	if seen := string(log); !strings.Contains(seen, "OS_PASSWORD=needed") || !strings.Contains(seen, "0 -> /dev/null") ||
		strings.Contains(seen, "=private") || strings.Contains(seen, dir+"/private") {
		t.Errorf("the daemon got:\n%s", seen)
	}
}

func TestSystemdsClusterIsLeftToIt(t *testing.T) {
	system := layout{state: t.TempDir(), config: t.TempDir()}
	must(t, os.Mkdir(filepath.Join(system.config, "prod"), 0o700))
	if err := checkOurs(filepath.Join(system.state, "prod"), system); err == nil || !strings.HasSuffix(err.Error(), "systemctl start muster@prod") {
		t.Errorf("got %v", err)
	}
	must(t, checkOurs(filepath.Join(system.state, "dev"), system))
	must(t, checkOurs(filepath.Join(t.TempDir(), "prod"), system))
}

func TestAnotherUsersClusterIsLeftToThem(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chown(dir, os.Geteuid()+1, -1); err != nil {
		t.Skip("only root can give a directory away")
	}
	if err := checkOurs(dir, layout{}); err == nil || !strings.Contains(err.Error(), "belongs to another user") {
		t.Errorf("got %v", err)
	}
}
