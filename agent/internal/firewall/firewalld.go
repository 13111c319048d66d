package firewall

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

const firewalldUnit = "firewalld.service"

// opened has the ports that muster added to firewalld, by zone. Ports that were open already are someone else's.
// Two steps open them, so it is a file and not a step's memory.
type opened struct {
	Version   int                       `json:"version"`
	Permanent map[string][]setting.Port `json:"permanent"`
	Runtime   map[string][]setting.Port `json:"runtime"`
	// PermanentRules and RuntimeRules are the same for rich rules.
	PermanentRules map[string][]string `json:"permanentRules,omitempty"`
	RuntimeRules   map[string][]string `json:"runtimeRules,omitempty"`
	// Sets has the digest of each ipset's members, or "" while they are not known.
	Sets map[string]string `json:"sets,omitempty"`
}

const (
	openedPath    = wire.AgentStateDir + "/firewalld.json"
	openedVersion = 1
)

func loadOpened(h host.Host) (opened, error) {
	o := opened{openedVersion, map[string][]setting.Port{}, map[string][]setting.Port{}, map[string][]string{}, map[string][]string{}, map[string]string{}}
	err := host.ReadJSON(h, openedPath, &o)
	if err == nil && (o.Version != openedVersion || o.Permanent == nil || o.Runtime == nil ||
		o.PermanentRules == nil || o.RuntimeRules == nil || o.Sets == nil) {
		err = fmt.Errorf("it is not in format %d", openedVersion)
	}
	if err != nil {
		return o, fmt.Errorf("cannot read %s: %w", openedPath, err)
	}
	return o, nil
}

func (o opened) save(h host.Host) error { return host.WriteJSON(h, openedPath, o) }

// change takes one of firewalld's port lists to the wanted ports.
type change struct {
	remove, add []setting.Port
	// own is what muster has opened once the change is made.
	own []setting.Port
}

// planChange removes ranges only as they were added, because an old firewalld cannot remove part of one.
func planChange(open, own, wanted []setting.Port) change {
	var c change
	for _, port := range own {
		switch {
		case covered(port, wanted):
			c.own = append(c.own, port)
		case covered(port, open):
			c.remove = append(c.remove, port)
		default: // someone has closed it, or a part of it
			whole := []setting.Port{port}
			c.remove = append(c.remove, without(whole, without(whole, open))...)
		}
	}
	c.add = without(wanted, without(open, c.remove))
	c.own = append(c.own, without(c.add, c.own)...)
	return c
}

// openInFirewalld changes the permanent and the running configuration separately: a reload would drop
// the rules that others have added to the running one.
func openInFirewalld(ctx context.Context, in step.Input, closeOld bool) error {
	zones, err := zonesOf(ctx, in.Host, in.Assignment.Networks)
	if err != nil {
		return fmt.Errorf("cannot find firewalld's zones: %w", err)
	}
	// Rules come first, so that a port which gains a "from" stays open to those sources. Gossip must not depend on them.
	granted := grantInFirewalld(ctx, in, zones, closeOld)
	return errors.Join(granted, openPorts(ctx, in.Host, zones, in.Assignment.Ports, closeOld))
}

func openPorts(ctx context.Context, h host.Host, zones []string, ports []setting.Port, closeOld bool) error {
	memory, err := loadOpened(h)
	if err != nil {
		return err
	}
	// update returns the ports that are open afterwards.
	update := func(zone string, own map[string][]setting.Port, wanted []setting.Port, args ...string) ([]setting.Port, error) {
		call := func(more ...string) (string, error) {
			return host.Output(ctx, h, "firewall-cmd", slices.Concat(args, []string{"--zone=" + zone}, more)...)
		}
		listing, err := call("--list-ports")
		if err != nil {
			return nil, err
		}
		open := parsePorts(strings.Fields(listing))
		if !closeOld {
			wanted = slices.Concat(wanted, own[zone])
		}
		c := planChange(open, own[zone], wanted)
		if len(c.remove) > 0 {
			if _, err := call(flags("--remove-port=", c.remove)...); err != nil {
				return nil, err
			}
		}
		// Remembered before they are added, so that a kill leaves no port of muster's looking like someone else's.
		own[zone] = c.own
		if len(c.own) == 0 {
			delete(own, zone)
		}
		if err := memory.save(h); err != nil {
			return nil, err
		}
		if len(c.add) > 0 {
			_, err = call(flags("--add-port=", c.add)...)
		}
		return append(without(open, c.remove), c.add...), err
	}
	all := slices.Concat(zones, slices.Collect(maps.Keys(memory.Permanent)), slices.Collect(maps.Keys(memory.Runtime)))
	slices.Sort(all)
	for _, zone := range slices.Compact(all) {
		var wanted []setting.Port
		if slices.Contains(zones, zone) {
			wanted = ports
		}
		permanent, err := update(zone, memory.Permanent, wanted, "--permanent")
		if err == nil {
			// What someone has made permanent is theirs, although muster was the first to open it in the running firewall.
			theirs := without(permanent, memory.Permanent[zone])
			kept := without(memory.Runtime[zone], without(memory.Runtime[zone], theirs))
			_, err = update(zone, memory.Runtime, slices.Concat(wanted, kept))
		}
		if err != nil && (wanted != nil || host.ExitCode(err) != invalidZone) {
			return fmt.Errorf("cannot change the ports of firewalld's zone %s: %w", zone, err)
		}
	}
	return nil
}

// The statuses with which firewall-cmd says that an interface is in no zone, and that a zone or an ipset does not exist.
const (
	noZone      = 2
	invalidZone = 112
	invalidSet  = 135
)

// zonesOf returns the zones of the interfaces that are on the node's networks.
func zonesOf(ctx context.Context, h host.Host, networks []wire.Network) ([]string, error) {
	addresses, err := h.Addresses()
	if err != nil {
		return nil, err
	}
	var interfaces, zones []string
	for _, a := range addresses {
		ours := slices.ContainsFunc(networks, func(n wire.Network) bool { return n.CIDR.Contains(a.Prefix.Addr()) })
		if ours && !slices.Contains(interfaces, a.Interface) {
			interfaces = append(interfaces, a.Interface)
		}
	}
	for _, name := range interfaces {
		zone, err := host.Output(ctx, h, "firewall-cmd", "--get-zone-of-interface="+name)
		if err == nil {
			zones = append(zones, strings.TrimSpace(zone))
		} else if host.ExitCode(err) != noZone {
			return nil, err
		}
	}
	if len(zones) > 0 && len(zones) == len(interfaces) {
		return zones, nil
	}
	zone, err := host.Output(ctx, h, "firewall-cmd", "--get-default-zone")
	return append(zones, strings.TrimSpace(zone)), err
}

func flags(flag string, ports []setting.Port) []string {
	args := make([]string, len(ports))
	for i, port := range ports {
		args[i] = flag + port.String()
	}
	return args
}
