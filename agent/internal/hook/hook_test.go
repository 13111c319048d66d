package hook

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// rooted runs real programs, and keeps its files in a directory.
type rooted struct {
	host.Host
	root string
}

func (r rooted) Root() string { return r.root }

func machine(t *testing.T) host.Host { return rooted{host.NewLocal(wire.Machine), t.TempDir()} }

func stopped(line int) string {
	return fmt.Sprintf("muster: the hook stopped at line %d, which failed", line)
}

func TestRun(t *testing.T) {
	t.Setenv("DEBIAN_FRONTEND", "dialog")
	t.Setenv("NEEDRESTART_SUSPEND", "")
	for _, c := range []struct {
		script, output, err string
		status              int
	}{
		{script: `echo "$WHO"; echo err >&2`, output: "me|err"},
		{script: "echo before; exit 3", output: "before", status: 3, err: "exit status 3"},
		{script: "#!/bin/sh -e\nfalse\necho after", status: 1, err: "exit status 1"},
		{script: "# a comment\nfalse\necho after", output: stopped(2), status: 1, err: "exit status 1"},
		{script: "set -o pipefail; (exit 4) | cat; echo after", output: stopped(1), status: 4, err: "exit status 4"},
		{script: "if yes | grep -q y; then echo found; fi", output: "found"},
		{script: "set +e\nfalse\necho after", output: "after"},
		{script: "false || echo mended; until true; do false; done; ! false", output: "mended"},
		{script: "#!/bin/bash\nfalse\nfalse | echo after", output: "after"},
		{script: `echo "$DEBIAN_FRONTEND $NEEDRESTART_SUSPEND"`, output: "noninteractive 1"},
		{script: "#!/bin/sh\necho $DEBIAN_FRONTEND $NEEDRESTART_SUSPEND", output: "noninteractive 1"},
		{script: "#! /usr/bin/env sh\ncat; echo read nothing", output: "read nothing"},
		{script: `stat -c %a "$0"; grep -c s3cret /proc/$$/cmdline || true`, output: "600|0"},
		{script: `printf 'a\033[2Jb\n'`, output: `a\x1b[2Jb`},
		{script: "#!/no/such/shell\n", status: -1, err: "/no/such/shell"},
		{script: "kill -9 $$", status: -1, err: "signal: killed"},
	} {
		h := machine(t)
		result, err := Run(t.Context(), h, Script{Text: []byte(c.script), Env: []string{"WHO=me"}, Timeout: time.Minute})
		if got := strings.Join(result.Output, "|"); got != c.output || result.Status != c.status {
			t.Errorf("%q gave %q and status %d, want %q and %d", c.script, got, result.Status, c.output, c.status)
		}
		if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%q: error %v, want %q", c.script, err, c.err)
		}
		if left := host.List(h, scriptDir, "*"); len(left) > 0 {
			t.Errorf("%q left %v", c.script, left)
		}
	}
}

type withoutBash struct{ host.Host }

func (withoutBash) Has(string) bool { return false }

func TestShStopsAtTheFirstFailureToo(t *testing.T) {
	result, err := Run(t.Context(), withoutBash{machine(t)}, Script{Text: []byte("false; echo after"), Timeout: time.Minute})
	if err == nil || result.Status != 1 || len(result.Output) > 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestTimeLimitKillsTheGroup(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for a real time limit")
	}
	result, err := Run(t.Context(), machine(t), Script{Text: []byte("sleep 300 & echo $!; wait"), Timeout: 2 * time.Second})
	if err == nil || err.Error() != "killed at its time limit of 2s" || result.Status != -1 || len(result.Output) != 1 {
		t.Fatalf("got %+v, %v", result, err)
	}
	// A zombie has no command line either.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if line, _ := os.ReadFile("/proc/" + result.Output[0] + "/cmdline"); len(line) == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the script's child %q lives on", line)
		}
	}
}

func TestProcessNodeRunsNothing(t *testing.T) {
	if _, err := Run(t.Context(), host.NewProcess(t.TempDir(), nil), Script{Text: []byte("true"), Timeout: time.Minute}); !errors.Is(err, ErrNotRun) {
		t.Errorf("error %v, want ErrNotRun", err)
	}
}

func TestVariables(t *testing.T) {
	prefix, ip := netip.MustParsePrefix, netip.MustParseAddr
	a := &wire.Assignment{Cluster: "c", Role: "Compute", Index: 2, Domain: "test",
		Networks: []wire.Network{
			{Name: "ctlplane", CIDR: prefix("10.0.0.0/24"), Isolation: setting.Isolation{Label: "ctlplane"}},
			{Name: "internal_api", CIDR: prefix("fd00::/64"), Isolation: setting.Isolation{Label: "internalapi", VLAN: 20, GatewayIP: ip("fd00::fe"),
				Routes: []setting.Route{{Destination: prefix("fd01::/64"), Nexthop: ip("fd00::fe")}}}}},
		OtherNetworks: []wire.Network{{Name: "storage", CIDR: prefix("10.1.0.0/16"), Isolation: setting.Isolation{Label: "storage", VLAN: 30}}}}
	got := a.Variables("n", &wire.Directory{Addresses: map[string]netip.Addr{"ctlplane": ip("10.0.0.7"), "internal_api": ip("fd00::7")}})
	for _, want := range []string{
		"NODE=n", "ROLE=Compute", "INDEX=2", "FQDN=n.test", "NETWORKS=ctlplane internal_api", "CTLPLANE_GATEWAY=10.0.0.1",
		"INTERNAL_API_IP=fd00::7", "INTERNAL_API_ADDRESS=fd00::7/64", "INTERNAL_API_VLAN=20", "INTERNAL_API_GATEWAY=fd00::fe",
		"INTERNAL_API_ROUTES=fd01::/64,fd00::fe", "INTERNAL_API_FQDN=n.internalapi.test",
		"STORAGE_ADDRESS=10.0.0.7/24", "STORAGE_PREFIX=24", "STORAGE_VLAN=", "STORAGE_FQDN=n.storage.test",
	} {
		if !slices.Contains(got, "MUSTER_"+want) {
			t.Errorf("no MUSTER_%s in %q", want, got)
		}
	}
}

func TestAnInvitationIsBoundedAndGoesWithItsScript(t *testing.T) {
	for _, c := range []struct{ script, kept, err string }{
		{script: `printf ' and more' >>"$MUSTER_INVITATION"`, kept: "given and more"},
		{script: `head -c 65536 /dev/zero >"$MUSTER_INVITATION"`, kept: strings.Repeat("\x00", wire.MaxInvitation)},
		{script: `head -c 65537 /dev/zero >"$MUSTER_INVITATION"`, err: "more than 64 KiB"},
		{script: `rm "$MUSTER_INVITATION"`, err: "cannot read MUSTER_INVITATION"},
		{script: "exit 3", err: "exit status 3"},
	} {
		h := machine(t)
		result, err := Run(t.Context(), h, Script{Text: []byte(c.script), Invitation: []byte("given"), KeepInvitation: true, Timeout: time.Minute})
		if string(result.Invitation) != c.kept || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
			t.Errorf("%q kept %.20q, with %v; want %.20q and %q", c.script, result.Invitation, err, c.kept, c.err)
		}
		if left, err := os.ReadDir(h.Root() + scriptDir); err != nil || len(left) > 0 {
			t.Errorf("%q left %v, %v", c.script, left, err)
		}
	}
}
