package openstack

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// Others add allowed address pairs too, such as a cloud controller for its routes. So each of muster's is recorded in a tag of the port.
const pairTagPrefix = ownPrefix + "pair:"

const pairsField = "allowedAddresses"

// addressPairs are what a port may use besides its own address.
type addressPairs struct {
	ranges     []netip.Prefix
	virtualIPs []plan.Key
}

func pairsOf(spec *cluster.Spec, role *cluster.Role, network string) addressPairs {
	pairs := addressPairs{ranges: spec.AllowedAddressesOf(role, network)}
	for _, name := range spec.VirtualIPsOf(role, network) {
		pairs.virtualIPs = append(pairs.virtualIPs, keyOf(kindVirtualIP, name))
	}
	return pairs
}

// resolve returns the ranges, with the address that addressOf gives for each virtual IP. It names those that have none.
func (p addressPairs) resolve(addressOf func(plan.Key) netip.Addr) (ranges []netip.Prefix, unknown []string) {
	ranges = slices.Clone(p.ranges)
	for _, key := range p.virtualIPs {
		if address := addressOf(key); address.IsValid() {
			ranges = append(ranges, netip.PrefixFrom(address, address.BitLen()))
		} else {
			unknown = append(unknown, "(new "+key.String()+")")
		}
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(ranges), unknown
}

// pairText leaves out the length of a single address, as OVN knows a virtual IP only by that spelling.
func pairText(r netip.Prefix) string {
	if r.IsSingleIP() {
		return r.Addr().String()
	}
	return r.String()
}

// pairTag has no slash, since a tag is part of a URL.
func pairTag(r netip.Prefix) string { return pairTagPrefix + strings.ReplaceAll(pairText(r), "/", "_") }

func mapPairs(ranges []netip.Prefix, spell func(netip.Prefix) string) (texts []string) {
	for _, r := range ranges {
		texts = append(texts, spell(r))
	}
	return texts
}

// splitPairs sorts a port's pairs into those that muster set or is to set, and those that others added.
func splitPairs(p *port, wanted []netip.Prefix) (ours []netip.Prefix, others []ports.AddressPair) {
	for _, pair := range p.AddressPairs {
		var r setting.Range
		readable := r.UnmarshalText([]byte(pair.IPAddress)) == nil
		ownHardware := pair.MACAddress == "" || pair.MACAddress == p.MACAddress
		if readable && ownHardware && (slices.Contains(wanted, r.Prefix) || slices.Contains(p.Tags, pairTag(r.Prefix))) {
			ours = append(ours, r.Prefix)
		} else {
			others = append(others, pair)
		}
	}
	slices.SortFunc(ours, netip.Prefix.Compare)
	return slices.Compact(ours), others
}

// staleTags returns the tags of the pairs that are wanted no more.
func staleTags(p *port, wanted []netip.Prefix) []string {
	return slices.DeleteFunc(slices.Clone(p.Tags), func(tag string) bool {
		return !strings.HasPrefix(tag, pairTagPrefix) || slices.Contains(mapPairs(wanted, pairTag), tag)
	})
}

const foreignPairAdvice = "by default only a network's owner may allow more addresses on it: " +
	"remove virtualIPs and allowedAddresses, or ask the cloud's administrator to allow that"

// comparePairs leaves the pairs of others out of the comparison.
func (k *portKind) comparePairs(w *want, spec portSpec) {
	wanted, unknown := spec.pairs.resolve(func(key plan.Key) netip.Addr { return k.virtualIPs[key] })
	value := strings.Join(append(mapPairs(wanted, pairText), unknown...), ",")
	w.Fields = append(w.Fields, field(pairsField, value))
	w.Needs = append(w.Needs, spec.pairs.virtualIPs...)
	var ours []netip.Prefix
	if kept := k.found.kept[w.Key]; kept != nil {
		p := k.table.own[kept.ID]
		ours, _ = splitPairs(p, wanted)
		k.allowedOn[p.ID] = wanted
		kept.Fields = append(kept.Fields, field(pairsField, strings.Join(mapPairs(ours, pairText), ",")))
		if len(staleTags(p, wanted)) > 0 {
			kept.Unfinished = staleRecord
		}
		// An address goes back to Neutron only once no node may use it.
		for _, o := range k.reserved {
			if slices.Contains(ours, netip.PrefixFrom(o.address, o.address.BitLen())) {
				kept.Needs = append(kept.Needs, o.Key)
			}
		}
	}
	if spec.on.foreign && len(wanted)+len(unknown) > len(ours) {
		w.notes = append(w.notes, fmt.Sprintf("Warning: network %s is another project's, and %s.", spec.on.name, foreignPairAdvice))
	}
}

// pairsUpdate fails with 412 if the port has changed since it was read.
type pairsUpdate struct {
	Pairs    []ports.AddressPair `json:"allowed_address_pairs"`
	Revision *int                `json:"-" h:"If-Match"`
}

func (u pairsUpdate) ToPortUpdateMap() (map[string]any, error) { return map[string]any{"port": u}, nil }

// mendPairs records a pair before it is added and forgets it after it is removed, so that no kill leaves it looking like someone else's.
func (k *portKind) mendPairs(ctx context.Context, p *port, spec portSpec) error {
	wanted, unknown := spec.pairs.resolve(k.found.address)
	if len(unknown) > 0 {
		return errVanished
	}
	if err := k.tagPort(ctx, p, mapPairs(wanted, pairTag)...); err != nil {
		return err
	}
	if ours, _ := splitPairs(p, wanted); !slices.Equal(ours, wanted) {
		err := k.conn.RetryOnConflict(ctx, func() error { return k.setPairs(ctx, p.ID, wanted) })
		if spec.on.foreign && session.Is(err, http.StatusForbidden) {
			return fmt.Errorf("network %s is another project's, and %s: %w", spec.on.name, foreignPairAdvice, err)
		}
		if err != nil {
			return err
		}
	}
	return k.untagPort(ctx, p, staleTags(p, wanted)...)
}

// setPairs makes one attempt. Neutron takes the pairs only as a whole set, so it reads them afresh.
func (k *portKind) setPairs(ctx context.Context, id string, wanted []netip.Prefix) error {
	current, err := k.table.current(ctx, id)
	if err != nil {
		return err
	}
	_, others := splitPairs(current, wanted)
	update := pairsUpdate{Pairs: append([]ports.AddressPair{}, others...), Revision: current.Revision}
	for _, r := range wanted {
		update.Pairs = append(update.Pairs, ports.AddressPair{IPAddress: pairText(r)})
	}
	return ports.Update(ctx, k.neutron.client, id, update).Err
}
