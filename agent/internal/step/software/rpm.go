package software

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
)

// rpmManager is dnf or yum. Both wait out their own locks, but not rpm's.
type rpmManager struct {
	host       host.Host
	job        step.Job
	program    string
	releasever string
}

func (rpmManager) locks() []string {
	return []string{"/var/lib/rpm/.rpm.lock", "/usr/lib/sysimage/rpm/.rpm.lock"}
}

func (m rpmManager) installed(ctx context.Context, names []string) bool {
	_, err := host.Output(ctx, m.host, "rpm", append([]string{"--query", "--"}, names...)...)
	return err == nil
}

func (m rpmManager) install(ctx context.Context, names []string, interrupted time.Time) error {
	if err := m.call(ctx, "clean", "expire-cache"); err != nil {
		return err
	}
	if !interrupted.IsZero() {
		if err := m.mend(ctx, interrupted); err != nil {
			return err
		}
	}
	// Left to itself, yum succeeds when only some of the names exist.
	strict := "--setopt=strict=True"
	if m.program == "yum" {
		strict = "--setopt=skip_missing_names_on_install=False"
	}
	return m.call(ctx, append([]string{strict, "install"}, names...)...)
}

// mend installs again what the killed transaction had reached: rpm records a package before it runs its last script.
func (m rpmManager) mend(ctx context.Context, since time.Time) error {
	if m.program == "yum" && m.host.Has("yum-complete-transaction") {
		_ = step.Exec(ctx, m.host, m.job, "yum-complete-transaction", "--assumeyes") // it fails when there is nothing to complete
	}
	listing, err := host.Output(ctx, m.host, "rpm", "--query", "--all", "--queryformat=%{INSTALLTIME} %{NAME}\n")
	if err != nil {
		return err
	}
	args := []string{"reinstall"}
	for line := range strings.Lines(listing) {
		seconds, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if at, err := strconv.ParseInt(seconds, 10, 64); err == nil && at >= since.Unix() && name != "gpg-pubkey" {
			args = append(args, name)
		}
	}
	if len(args) > 1 {
		// Someone else may have installed these since, from a source that is gone, and that must not stop the step for good.
		if err := m.call(ctx, args...); err != nil {
			m.job.Note("after an interrupted install, %s could not be installed again", strings.Join(args[1:], ", "))
		}
	}
	return context.Cause(ctx)
}

func (m rpmManager) call(ctx context.Context, args ...string) error {
	// A name may be a file or a URL, whose signature is otherwise not checked.
	options := []string{"--assumeyes", "--setopt=localpkg_gpgcheck=True"}
	if m.releasever != "" {
		options = append(options, "--releasever="+m.releasever)
	}
	return step.Exec(ctx, m.host, m.job, m.program, append(options, args...)...)
}
