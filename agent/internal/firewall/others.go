package firewall

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
)

var (
	// iptables' own targets are listed in capitals.
	dropRule = regexp.MustCompile(`\b(drop|reject|DROP|REJECT)\b`)
	jumpRule = regexp.MustCompile(`\b(?:jump|goto) ([^\s,]+)`)
)

// otherFilters names the nftables tables that can drop incoming packets, whatever muster's table accepts.
func otherFilters(ctx context.Context, h host.Host) ([]string, error) {
	listing, err := host.Output(ctx, h, "nft", "list", "ruleset")
	return droppingTables(listing), err
}

// droppingTables reads text, because nft has JSON only in some builds.
func droppingTables(listing string) []string {
	var names []string
	for _, block := range strings.Split("\n"+listing, "\ntable ")[1:] {
		name, body, _ := strings.Cut(block, " {")
		if name != table && !strings.HasSuffix(name, " firewalld") && dropsInput(body) {
			names = append(names, "the nftables table "+name)
		}
	}
	return names
}

func dropsInput(tableBody string) bool {
	chains := map[string]string{}
	var reached []string
	for _, block := range strings.Split(tableBody, "\n\tchain ")[1:] {
		name, body, _ := strings.Cut(block, " {")
		if chains[name] = body; strings.Contains(body, " hook input ") {
			reached = append(reached, name)
		}
	}
	for i := 0; i < len(reached); i++ {
		if dropRule.MatchString(chains[reached[i]]) {
			return true
		}
		for _, jump := range jumpRule.FindAllStringSubmatch(chains[reached[i]], -1) {
			if !slices.Contains(reached, jump[1]) {
				reached = append(reached, jump[1])
			}
		}
	}
	return false
}

// legacyFilters says whether iptables, from before nftables, drops incoming packets.
func legacyFilters(ctx context.Context, h host.Host) bool {
	// Asking iptables about a table that is not in use would load it.
	if tables, _ := host.ReadFile(h, "/proc/net/ip_tables_names"); !strings.Contains(string(tables), "filter") {
		return false
	}
	program := "iptables"
	if h.Has("iptables-legacy") {
		program = "iptables-legacy"
	}
	rules, _ := host.Output(ctx, h, program, "--list-rules", "INPUT")
	return dropRule.MatchString(rules)
}
