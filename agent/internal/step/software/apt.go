package software

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
)

type aptManager struct {
	host host.Host
	job  step.Job
}

func (aptManager) locks() []string {
	return []string{"/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/lib/apt/lists/lock", "/var/cache/apt/archives/lock"}
}

func (m aptManager) installed(ctx context.Context, names []string) bool {
	listing, err := host.Output(ctx, m.host, "dpkg-query", "--show", "--showformat=${Status} ${Package}=${Version}\n")
	return err == nil && !slices.ContainsFunc(names, func(name string) bool {
		end := "="
		if strings.Contains(name, "=") {
			end = "\n"
		}
		return !strings.Contains(listing, " ok installed "+name+end)
	})
}

func (m aptManager) install(ctx context.Context, names []string, _ time.Time) error {
	// apt refuses to work after anyone's interrupted dpkg. What this cannot configure, --fix-broken unpacks again.
	_ = step.Exec(ctx, m.host, m.job, "dpkg", "--configure", "--pending", "--force-confdef", "--force-confold")
	// One source that is down need not stop packages that come from the others.
	updateErr := m.aptGet(ctx, "update")
	if audit, err := host.Output(ctx, m.host, "dpkg", "--audit"); err != nil || audit != "" {
		if err := m.aptGet(ctx, "install", "--fix-broken", "--no-remove"); err != nil {
			return err
		}
	}
	err := m.aptGet(ctx, append([]string{"install", "--no-remove", "--"}, names...)...)
	if err != nil && updateErr != nil {
		return errors.Join(errors.New("apt-get update failed, so check each repository's URL and key"), err)
	}
	return err
}

func (m aptManager) aptGet(ctx context.Context, args ...string) error {
	options := []string{
		"--assume-yes", "--quiet",
		"-oDPkg::Lock::Timeout=60",
		"-oDPkg::Use-Pty=0",             // on a terminal of its own, dpkg would leave the process group
		"-oAPT::Cmd::Pattern-Only=true", // or an unknown name with a dot in it is a regular expression
		"-oDPkg::Options::=--force-confdef", "-oDPkg::Options::=--force-confold",
	}
	return step.Exec(ctx, m.host, m.job, "apt-get", append(options, args...)...)
}
