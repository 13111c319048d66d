package firewall

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/setting"
)

// richRule spells a grant as firewalld lists it, so that the two can be compared.
func richRule(g grant) string {
	source := fmt.Sprintf("ipset=%q", g.set.name())
	if g.from.IsValid() {
		source = fmt.Sprintf("address=%q", g.from)
	}
	traffic := ""
	if g.traffic.To != 0 {
		traffic = fmt.Sprintf("port port=%q protocol=%q ", setting.Port(g.traffic).Range(), g.traffic.Protocol)
	} else if g.protocol() != 0 {
		traffic = fmt.Sprintf(`protocol value="%d" `, g.protocol())
	}
	return fmt.Sprintf("rule family=%q source %s %saccept", byVersion(g.ipv6(), "ipv4", "ipv6"), source, traffic)
}

// grantInFirewalld opens a node's openings, as rich rules. It calls nothing on a node that has never had any.
func grantInFirewalld(ctx context.Context, in step.Input, zones []string, closeOld bool) error {
	h, grants := in.Host, grantsOf(in.Assignment.Openings, in.Assignment.Networks)
	memory, err := loadOpened(h)
	if err != nil {
		return err
	}
	sets := setsOf(grants)
	if err := makeSets(ctx, h, memory, sets, in.Hosts.Table()); err != nil {
		return fmt.Errorf("cannot give firewalld the roles' addresses: %w", err)
	}
	memory, err = loadOpened(h)
	if err != nil {
		return err
	}
	var rules []string
	for _, g := range grants {
		rules = append(rules, richRule(g))
	}
	all := slices.Concat(zones, slices.Collect(maps.Keys(memory.PermanentRules)), slices.Collect(maps.Keys(memory.RuntimeRules)))
	slices.Sort(all)
	for _, zone := range slices.Compact(all) {
		var wanted []string
		if slices.Contains(zones, zone) {
			wanted = rules
		}
		z := ruleChange{h, memory, zone, wanted, closeOld}
		permanent, err := z.apply(ctx, memory.PermanentRules, nil, "--permanent")
		if err == nil {
			_, err = z.apply(ctx, memory.RuntimeRules, except(permanent, memory.PermanentRules[zone]))
		}
		if err != nil && (wanted != nil || host.ExitCode(err) != invalidZone) {
			return fmt.Errorf("cannot change the rich rules of firewalld's zone %s: %w", zone, err)
		}
	}
	if !closeOld {
		return nil
	}
	return dropSets(ctx, h, memory, sets)
}

// ruleChange takes a zone to the wanted rich rules.
type ruleChange struct {
	h        host.Host
	memory   opened
	zone     string
	wanted   []string
	closeOld bool
}

// apply changes one of the two configurations, and returns the rules that it had. It never removes theirs, which someone else
// has made permanent.
func (c ruleChange) apply(ctx context.Context, own map[string][]string, theirs []string, args ...string) (present []string, err error) {
	if len(c.wanted)+len(own[c.zone])+len(c.memory.RuntimeRules[c.zone]) == 0 {
		return nil, nil
	}
	call := func(more ...string) (string, error) {
		return firewallCmd(ctx, c.h, slices.Concat(args, []string{"--zone=" + c.zone}, more)...)
	}
	listing, err := call("--list-rich-rules")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(listing) {
		present = append(present, strings.TrimSpace(line))
	}
	// New rules come first, so that traffic which both allow never stops. They are remembered before they are added.
	if missing := except(c.wanted, present); len(missing) > 0 {
		own[c.zone] = append(own[c.zone], except(missing, own[c.zone])...)
		if err := c.memory.save(c.h); err != nil {
			return nil, err
		}
		if _, err := call(prefixed("--add-rich-rule=", missing)...); err != nil {
			return nil, err
		}
	}
	old := except(own[c.zone], c.wanted)
	if !c.closeOld || len(old) == 0 {
		return present, nil
	}
	if going := except(except(old, except(old, present)), theirs); len(going) > 0 {
		if _, err := call(prefixed("--remove-rich-rule=", going)...); err != nil {
			return nil, err
		}
	}
	own[c.zone] = except(own[c.zone], old)
	if len(own[c.zone]) == 0 {
		delete(own, c.zone)
	}
	return except(present, old), c.memory.save(c.h)
}
