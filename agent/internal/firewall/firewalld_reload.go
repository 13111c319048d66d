package firewall

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/text"
)

const (
	reloadTimeout = 2 * time.Minute
	// unknownOption is the status of a firewall-cmd that is too old to have policies.
	unknownOption = 2
)

// reload is the only way to a new set in a running firewalld. It would drop what others have changed in the running configuration alone,
// and start what they have only staged in the permanent one. So it is refused unless the two are the same.
func reload(ctx context.Context, h host.Host, runningSets []string) error {
	listings := [][]string{{"--list-all-zones"}, {"--list-all-policies"}, {"--direct", "--get-all-rules"}, {"--direct", "--get-all-passthroughs"}}
	for _, name := range runningSets {
		if !isOwnSet(name) {
			listings = append(listings, []string{"--info-ipset=" + name})
		}
	}
	var changes []string
	for _, args := range listings {
		running, err := firewallCmd(ctx, h, args...)
		if host.ExitCode(err) == unknownOption {
			continue
		} else if err != nil {
			return err
		}
		permanent, err := firewallCmd(ctx, h, append([]string{"--permanent"}, args...)...)
		if err != nil && host.ExitCode(err) != invalidSet {
			return err
		}
		changes = append(changes, reloadWould(running, permanent)...)
	}
	if len(changes) > 0 {
		return fmt.Errorf("firewalld takes a new ipset only in a reload, which would %s; run firewall-cmd --runtime-to-permanent to keep what runs, "+
			"or firewall-cmd --reload to do without it, and then muster retry", text.List(changes, maxListed))
	}
	// A new assignment must not stop this halfway.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reloadTimeout)
	defer cancel()
	_, err := firewallCmd(ctx, h, "--reload")
	return err
}

// reloadWould says what differs between the listings of the two configurations.
func reloadWould(running, permanent string) (changes []string) {
	now, then := itemsOf(running), itemsOf(permanent)
	// A reload keeps an interface in the zone that NetworkManager or Docker gave it.
	isInterface := func(item string) bool { return strings.Contains(item, " interfaces: ") }
	return slices.Concat(prefixed("drop ", slices.DeleteFunc(except(now, then), isInterface)), prefixed("start ", except(then, now)))
}

// itemsOf reads a listing of zones, policies, ipsets or direct rules. Each value comes with its owner and key, as in "public ports: 80/tcp".
func itemsOf(listing string) (items []string) {
	var owner, key string
	for line := range strings.Lines(listing) {
		values := strings.TrimSpace(line)
		switch {
		case values == "":
		case line[0] == '\t': // a rich rule or a forwarded port
			items = append(items, owner+" "+key+": "+values)
		case line[0] == ' ':
			key, values, _ = strings.Cut(values, ":")
			for value := range strings.FieldsSeq(values) {
				items = append(items, owner+" "+key+": "+value)
			}
		default:
			owner, _, _ = strings.Cut(values, " (")
			items = append(items, owner)
		}
	}
	return items
}
