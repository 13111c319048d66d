package ignition

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition/tree"
	"github.com/muster/muster/internal/wire"
)

// bootSettings are the directories that systemd acts on early in a boot, in its order.
var bootSettings = []struct {
	dir        string
	command    []string
	kernelWide bool
}{
	{"modules-load.d", []string{"/lib/systemd/systemd-modules-load"}, true},
	{"sysctl.d", []string{"/lib/systemd/systemd-sysctl"}, true},
	{"tmpfiles.d", []string{"systemd-tmpfiles", "--create"}, false},
}

// roleSysctls is the kernel step's file, which must keep its rank among the config's.
const roleSysctls = "/etc/sysctl.d/99-zz-muster.conf"

func isSetting(name, dir string) bool {
	return path.Ext(name) == ".conf" && slices.ContainsFunc([]string{"/etc/", "/run/", "/usr/local/lib/", "/usr/lib/", "/lib/"},
		func(above string) bool { return path.Dir(name) == above+dir })
}

// claimSettings notes in the ledger the settings that are about to change, so that a kill does not lose them.
func (p *plan) claimSettings() {
	for _, change := range p.tree.Changes() {
		for _, s := range bootSettings {
			if p.live() && change.Replaced && change.New.Kind != tree.Dir && change.New.Kind != tree.Absent &&
				isSetting(change.Path, s.dir) && !slices.Contains(p.ledger.Pending, change.Path) {
				p.ledger.Pending = append(p.ledger.Pending, change.Path)
			}
		}
	}
}

// applySettings gives systemd's tools only the changed files: the image's might undo what has been set since the boot.
// As in a boot, a bad line does not stop the rest.
func (p *plan) applySettings(ctx context.Context) error {
	if !p.live() || len(p.ledger.Pending) == 0 {
		return nil
	}
	for _, s := range bootSettings {
		files := slices.DeleteFunc(slices.Clone(p.ledger.Pending), func(name string) bool { return !isSetting(name, s.dir) })
		if len(files) == 0 {
			continue
		}
		if s.kernelWide && p.Host.Kind() != wire.Machine {
			p.remarks.note("did not apply %s: the kernel is shared", s.dir)
			continue
		}
		if isSetting(roleSysctls, s.dir) && host.Exists(p.Host, roleSysctls) {
			files = append(files, roleSysctls)
		}
		slices.SortFunc(files, func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
		if err := p.run(ctx, "apply "+s.dir, s.command[0], slices.Concat(s.command[1:], files), ""); err != nil {
			p.remarks.note("%v", err)
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	p.ledger.Pending = []string{}
	return p.ledger.save(ctx, p.Host.Root(), false)
}
