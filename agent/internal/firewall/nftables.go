package firewall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

const (
	table      = "inet muster"
	rulesPath  = "/etc/muster/firewall.nft"
	unitName   = "muster-firewall.service"
	unitPath   = "/etc/systemd/system/" + unitName
	dropInPath = "/etc/systemd/system/nftables.service.d/muster.conf"
	// dropTable works whether or not the table is there.
	dropTable = "add table " + table + "\ndelete table " + table + "\n"
)

const unitText = step.Generated + `[Unit]
Description=muster's nftables table
DefaultDependencies=no
Wants=network-pre.target
Before=network-pre.target
After=local-fs.target
ConditionPathExists=` + rulesPath + `

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=%s

[Install]
WantedBy=multi-user.target
`

// dropInText puts the table back whenever nftables.service, as it usually does, has flushed every table.
const dropInText = step.Generated + `[Service]
ExecStartPost=-%[1]s
ExecReload=-%[1]s
ExecStopPost=-%[1]s
`

// ruleset replaces muster's table. nft applies a file as one transaction.
func ruleset(ports []setting.Port, grants []grant, settings setting.Firewall) string {
	rules := []string{"type filter hook input priority 0; policy accept;"}
	if settings.Block {
		rules = []string{
			"type filter hook input priority 0; policy drop;",
			"ct state established,related accept",
			`iifname "lo" accept`,
			"meta l4proto { 1, 58 } accept # ICMP, and ICMPv6 with neighbour discovery",
			"meta nfproto ipv4 udp sport 67 udp dport 68 accept # DHCP",
			"meta nfproto ipv6 udp sport 547 udp dport 546 accept",
		}
		for _, name := range settings.TrustedInterfaces {
			rules = append(rules, fmt.Sprintf("iifname %q accept", name))
		}
	}
	for _, port := range without(ports, nil) {
		rules = append(rules, port.Protocol+" dport "+port.Range()+" accept")
	}
	for _, g := range grants {
		rules = append(rules, nftRule(g))
	}
	var sets strings.Builder
	for _, s := range setsOf(grants) {
		fmt.Fprintf(&sets, "\tset %s { type %s; }\n", s.name(), byVersion(s.ipv6, "ipv4_addr", "ipv6_addr"))
	}
	return step.Generated + dropTable + "table " + table + " {\n" + sets.String() +
		"\tchain input {\n\t\t" + strings.Join(rules, "\n\t\t") + "\n\t}\n}\n"
}

func nftRule(g grant) string {
	source := "@" + g.set.name()
	if g.from.IsValid() {
		source = g.from.String()
	}
	rule := byVersion(g.ipv6(), "ip", "ip6") + " saddr " + source
	if g.traffic.To != 0 {
		rule += " " + g.traffic.Protocol + " dport " + setting.Port(g.traffic).Range()
	} else if g.protocol() != 0 {
		rule += fmt.Sprint(" meta l4proto ", g.protocol())
	}
	return rule + " accept"
}

// membersHeading parts the rules from the members of their sets, which change without them.
const membersHeading = "# The addresses of roles.\n"

func nftMembers(sets []set, hosts wire.HostsTable) string {
	if len(sets) == 0 {
		return ""
	}
	lines := []byte(membersHeading)
	for _, s := range sets {
		if members := spell(s.members(hosts)); len(members) > 0 {
			lines = fmt.Appendf(lines, "add element %s %s { %s }\n", table, s.name(), strings.Join(members, ", "))
		}
	}
	return string(lines)
}

// refillTable loads the table again if the members of its sets have changed. It leaves alone one that was made for other sets.
func refillTable(ctx context.Context, h host.Host, sets []set, hosts wire.HostsTable) error {
	kept, err := host.ReadFile(h, rulesPath)
	rules, _, _ := strings.Cut(string(kept), membersHeading)
	lacks := func(s set) bool { return !strings.Contains(rules, "\tset "+s.name()+" ") }
	if err != nil || strings.Count(rules, "\tset ") != len(sets) || slices.ContainsFunc(sets, lacks) {
		return err
	}
	next := rules + nftMembers(sets, hosts)
	if next == string(kept) {
		return nil
	}
	if err := nft(ctx, h, next); err != nil {
		return err
	}
	_, err = host.WriteFile(h, rulesPath, []byte(next), 0o644)
	return err
}

func nft(ctx context.Context, h host.Host, script string) error {
	var complaint strings.Builder
	err := h.Run(ctx, host.Command{Name: "nft", Args: []string{"-f", "/dev/stdin"}, Stdin: strings.NewReader(script), Stderr: &complaint})
	if err != nil {
		return fmt.Errorf("cannot change the nftables table %s: %w: %s", table, err, strings.TrimSpace(complaint.String()))
	}
	return nil
}

func tableKept(h host.Host) bool { return host.Exists(h, rulesPath) }

// loadTable keeps the rules for the next boot only once the kernel has taken them.
func loadTable(ctx context.Context, in step.Input, ports []setting.Port) error {
	h, settings, grants := in.Host, in.Assignment.Prepare.Firewall, grantsOf(in.Assignment.Openings, in.Assignment.Networks)
	rules := ruleset(ports, grants, settings) + nftMembers(setsOf(grants), in.Hosts.Table())
	if err := nft(ctx, h, rules); err != nil {
		return err
	}
	// An old systemd wants a program's whole path.
	program := "/usr/sbin/nft"
	for _, other := range []string{"/sbin/nft", "/usr/bin/nft", "/usr/local/sbin/nft"} {
		if !host.Exists(h, program) && host.Exists(h, other) {
			program = other
		}
	}
	load := program + " -f " + rulesPath
	for name, text := range map[string]string{rulesPath: rules, unitPath: fmt.Sprintf(unitText, load)} {
		if _, err := host.WriteFile(h, name, []byte(text), 0o644); err != nil {
			return err
		}
	}
	// A table that only accepts is not missed after a flush, which spares most nodes a reload.
	if err := units.Enable(ctx, h, unitName); err != nil || !settings.Block {
		return err
	}
	if _, err := host.WriteFile(h, dropInPath, fmt.Appendf(nil, dropInText, load), 0o644); err != nil {
		return err
	}
	return units.Reload(ctx, h)
}

// removeTable leaves the unit, which does nothing without its file.
func removeTable(ctx context.Context, h host.Host) error {
	if !h.Has("nft") {
		return nil
	}
	if _, err := host.Output(ctx, h, "nft", "list", "table", "inet", "muster"); err == nil || tableKept(h) {
		return errors.Join(nft(ctx, h, dropTable), host.Remove(h, dropInPath), units.Reload(ctx, h), host.Remove(h, rulesPath))
	}
	return nil
}
