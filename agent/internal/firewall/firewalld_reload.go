package firewall

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
)

const reloadTimeout = 2 * time.Minute

// reload is the only way to a new set in a running firewalld. It drops what others have changed in the running zones alone,
// so that is put back.
func reload(ctx context.Context, h host.Host) error {
	before, err := firewallCmd(ctx, h, "--list-all-zones")
	if err != nil {
		return err
	}
	// A new assignment must not stop this halfway, as the next run could not know what was there.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reloadTimeout)
	defer cancel()
	if _, err := firewallCmd(ctx, h, "--reload"); err != nil {
		return err
	}
	after, err := firewallCmd(ctx, h, "--list-all-zones")
	if err != nil {
		return err
	}
	was, is := parseZones(before), parseZones(after)
	var failures error
	// A source or an interface leaves one zone before it joins another.
	for _, pass := range []struct {
		flag       string
		has, lacks map[string][]string
	}{{"--remove-", is, was}, {"--add-", was, is}} {
		for _, zone := range slices.Sorted(maps.Keys(was)) {
			for _, item := range except(pass.has[zone], pass.lacks[zone]) {
				if _, err := firewallCmd(ctx, h, "--zone="+zone, pass.flag+item); err != nil {
					failures = errors.Join(failures, fmt.Errorf("cannot repeat %s%s in the zone %s after a reload: %w", pass.flag, item, zone, err))
				}
			}
		}
	}
	return failures
}

// zoneOptions gives each line of a zone's listing its option, less "--add-".
var zoneOptions = map[string]string{
	"interfaces": "interface", "sources": "source", "services": "service", "ports": "port", "protocols": "protocol",
	"source-ports": "source-port", "icmp-blocks": "icmp-block", "forward-ports": "forward-port",
	"masquerade": "masquerade", "forward": "forward", "icmp-block-inversion": "icmp-block-inversion",
}

// parseZones reads the output of --list-all-zones. Each zone gets its items as options, such as port=80/tcp.
func parseZones(listing string) map[string][]string {
	zones := map[string][]string{}
	var zone, option string
	for line := range strings.Lines(listing) {
		values := strings.TrimSpace(line)
		switch {
		case values == "":
			continue
		case line[0] != ' ' && line[0] != '\t':
			zone, _, _ = strings.Cut(values, " ")
			zones[zone] = nil
			continue
		case strings.HasPrefix(values, "rule "):
			zones[zone] = append(zones[zone], "rich-rule="+values)
			continue
		case line[0] == ' ':
			var key string
			key, values, _ = strings.Cut(values, ":")
			option = zoneOptions[key]
		}
		for value := range strings.FieldsSeq(values) {
			if option != "" && value == "yes" {
				zones[zone] = append(zones[zone], option)
			} else if option != "" && value != "no" {
				zones[zone] = append(zones[zone], option+"="+value)
			}
		}
	}
	return zones
}
