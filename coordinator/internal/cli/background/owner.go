package background

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/muster/muster/coordinator/internal/cli/program"
)

// layout is where muster@.service has a directory for each cluster.
type layout struct{ state, config string }

var systemLayout = layout{state: program.SystemClusters, config: "/etc/muster"}

// checkOurs refuses a state directory whose daemon is for systemd or another user to start. One that was started here would
// lack their credentials, keep theirs from starting, and leave files that they cannot read.
func checkOurs(stateDir string, system layout) error {
	name := filepath.Base(stateDir)
	if config, err := os.Stat(filepath.Join(system.config, name)); err == nil && config.IsDir() && filepath.Dir(stateDir) == system.state {
		return fmt.Errorf("no daemon is running on %s, which is for systemd to start: run systemctl start muster@%s", stateDir, name)
	}
	if info, err := os.Stat(stateDir); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("no daemon is running on %s, which belongs to another user: start it as that user, or pass another --state-dir", stateDir)
	}
	return nil
}
