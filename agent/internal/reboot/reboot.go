// Package reboot reboots the node for "muster reboot", and says whether its system asks for that.
package reboot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

const timeout = 45 * time.Second

// ID returns that of the present boot, as one word.
func ID(h host.Host) string { return strings.Join(strings.Fields(host.BootID(h)), "-") }

// Answer carries out a request, and returns one of wire's answers to it. It is safe to repeat, as the request names the boot to end.
func Answer(ctx context.Context, h host.Host, request wire.RebootRequest) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if request.Boot != "" && request.Boot != ID(h) {
		return wire.RebootBegun, nil
	}
	if request.IfNeeded {
		if needed, err := isNeeded(ctx, h); err != nil || !needed {
			return wire.RebootNeedless, err
		}
	}
	switch {
	case request.Boot == "":
		return wire.RebootNeeded, nil
	case h.Kind() != wire.Machine:
		return wire.RebootFromOutside, nil
	}
	systemd, err := h.Systemd(ctx)
	if err != nil {
		return "", err
	}
	defer systemd.Close()
	// This is the mode in which systemctl asks, so that no later job calls it off.
	if _, err := systemd.StartUnitContext(ctx, "reboot.target", "replace-irreversibly", nil); err != nil {
		return "", fmt.Errorf("cannot start reboot.target: %w", err)
	}
	return wire.RebootBegun, nil
}

// isNeeded goes by the files of Debian's family and of SUSE's, and by the program of Red Hat's.
func isNeeded(ctx context.Context, h host.Host) (bool, error) {
	for _, flag := range []string{"/run/reboot-required", "/run/reboot-needed"} {
		path, err := host.Path(h, flag)
		if err != nil {
			return false, err
		}
		if _, err := os.Stat(path); err == nil {
			return true, nil
		}
	}
	switch {
	case h.Has("needs-restarting"):
		said, err := host.Output(ctx, h, "needs-restarting", "--reboothint")
		// It exits with 1 after an error too.
		if host.ExitCode(err) == 1 && strings.Contains(said, "Reboot is required") {
			return true, nil
		}
		return false, err
	case !h.Has("dpkg") && (h.Has("dnf") || h.Has("yum")):
		return false, errors.New("it cannot tell whether it needs a reboot, as it has no needs-restarting: add yum-utils to the role's packages")
	}
	return false, nil
}
