package background

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster/muster/internal/text"
)

const (
	// LogName is that of the daemon's log in the state directory.
	LogName = "daemon.log"
	// A daemon that fails to start is reported with this much of what it wrote.
	causeBytes, causeLines = 64 << 10, 5
)

// process is a daemon that has been started, and may not answer yet.
type process struct {
	Daemon
	command *exec.Cmd
	// logStart is where its own lines begin, after those of earlier daemons.
	logStart int64
	ended    chan struct{}
}

func start(program, stateDir string) (*process, error) {
	log, err := os.OpenFile(filepath.Join(stateDir, LogName), os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	logStart, err := log.Seek(0, io.SeekEnd)
	if err := errors.Join(err, log.Chmod(0o600)); err != nil {
		return nil, err
	}
	// It stays in this directory, where clouds.yaml is looked for. Its standard input is /dev/null.
	command := exec.Command(program, "serve", "--state-dir", stateDir)
	command.Stdout = log
	command.Stderr = log
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return !isForDaemon(variable) })
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	keepDescriptors()
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{Daemon: Daemon{command.Process.Pid, log.Name()}, command: command, logStart: logStart, ended: make(chan struct{})}
	go func() {
		_ = command.Wait() // ProcessState has the result
		close(p.ended)
	}()
	return p, nil
}

// The daemon gets only these variables. The rest of an operator's environment may hold secrets, the cluster file's among them.
var (
	passedPrefixes = []string{"OS_", "LC_"}
	passedNames    = []string{
		"PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ", "TMPDIR", "XDG_CONFIG_HOME",
		"DOCKER_HOST", "DOCKER_API_VERSION", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY",
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GORACE", "GOTRACEBACK",
	}
)

func isForDaemon(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains(passedNames, name) || slices.ContainsFunc(passedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// keepDescriptors keeps what the shell left open from the daemon, which would hold a caller's pipe or lock for ever.
func keepDescriptors() {
	entries, _ := os.ReadDir("/proc/self/fd") // without /proc, the daemon fails and says so
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// failure says why a process that has ended did so.
func (p *process) failure() error {
	var said []byte
	if log, err := os.Open(p.Log); err == nil {
		said, _ = io.ReadAll(io.NewSectionReader(log, p.logStart, causeBytes)) // the message names the log in any case
		log.Close()
	}
	message := fmt.Sprintf("the daemon did not start (%s); its log is %s", p.command.ProcessState, p.Log)
	// The daemon's own last word is given whole, as it ends with the fix.
	if _, cause, found := strings.Cut("\n"+string(said), "\nmuster: "); found {
		return fmt.Errorf("%s\n  %s", message, strings.TrimSpace(cause))
	}
	return errors.New(strings.Join(append([]string{message}, text.Tail(string(said), causeLines)...), "\n  "))
}
