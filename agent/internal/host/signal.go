package host

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// signalSession reaches a program and all that it has started, also through one such as timeout(1), which makes a process group of
// its own. Only a daemon, which has left the session, is spared.
func signalSession(leader int, signal syscall.Signal) error {
	err := syscall.Kill(-leader, signal)
	entries, _ := os.ReadDir("/proc") // without it, the group has to do
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		session, _ := unix.Getsid(pid)
		group, _ := unix.Getpgid(pid)
		if pid > 0 && session == leader && group != leader {
			_ = syscall.Kill(pid, signal) // it may have ended since
		}
	}
	return err
}
