package firewall

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

const (
	entriesPath = wire.AgentStateDir + "/firewalld-entries"
	// maxEntries is above 10,000 nodes on 16 networks.
	maxEntries = "262144"
	// fewEntries are changed one by one in a running set. To take a file, firewalld empties the set for a moment.
	fewEntries = 100
)

func firewallCmd(ctx context.Context, h host.Host, args ...string) (string, error) {
	return host.Output(ctx, h, "firewall-cmd", args...)
}

// makeSets gives firewalld the sets, filled, in both of its configurations.
func makeSets(ctx context.Context, h host.Host, memory opened, sets []set, hosts wire.HostsTable) error {
	if len(sets) == 0 {
		return nil
	}
	permanent, err := firewallCmd(ctx, h, "--permanent", "--get-ipsets")
	if err != nil {
		return err
	}
	running, err := firewallCmd(ctx, h, "--get-ipsets")
	if err != nil {
		return err
	}
	// Remembered before they are made, so that a kill leaves none behind for good.
	for _, s := range sets {
		memory.Sets[s.name()] = ""
	}
	if err := memory.save(h); err != nil {
		return err
	}
	allRun := true
	for _, s := range sets {
		allRun = allRun && slices.Contains(strings.Fields(running), s.name())
		if slices.Contains(strings.Fields(permanent), s.name()) {
			continue
		}
		_, err := firewallCmd(ctx, h, "--permanent", "--new-ipset="+s.name(), "--type=hash:ip",
			"--option=family="+byVersion(s.ipv6, "inet", "inet6"), "--option=maxelem="+maxEntries)
		if err != nil {
			return err
		}
	}
	if !allRun {
		if err := reload(ctx, h, strings.Fields(running)); err != nil {
			return err
		}
	}
	return refillFirewalld(ctx, h, sets, hosts)
}

// dropSets deletes muster's other sets. firewalld runs on with them, unused, until its next reload.
func dropSets(ctx context.Context, h host.Host, memory opened, kept []set) error {
	for _, name := range slices.Sorted(maps.Keys(memory.Sets)) {
		if slices.ContainsFunc(kept, func(s set) bool { return s.name() == name }) {
			continue
		}
		if _, err := firewallCmd(ctx, h, "--permanent", "--delete-ipset="+name); err != nil && host.ExitCode(err) != invalidSet {
			return err
		}
		delete(memory.Sets, name)
		if err := memory.save(h); err != nil {
			return err
		}
	}
	return nil
}

// refillFirewalld calls firewalld only for a set whose members have changed.
func refillFirewalld(ctx context.Context, h host.Host, sets []set, hosts wire.HostsTable) error {
	memory, err := loadOpened(h)
	if err != nil {
		return err
	}
	for _, s := range sets {
		members := spell(s.members(hosts))
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(members, " "))))
		if held, made := memory.Sets[s.name()]; !made || held == digest {
			continue
		}
		// After a kill in between, the set is neither the old one nor the new.
		memory.Sets[s.name()] = ""
		if err := memory.save(h); err != nil {
			return err
		}
		// The permanent one goes first, so that someone's reload in between undoes nothing.
		for _, permanent := range []bool{true, false} {
			if err := fillSet(ctx, h, s, members, permanent); err != nil {
				return fmt.Errorf("cannot fill firewalld's ipset %s: %w", s.name(), err)
			}
		}
		memory.Sets[s.name()] = digest
		if err := memory.save(h); err != nil {
			return err
		}
	}
	return nil
}

func fillSet(ctx context.Context, h host.Host, s set, members []string, permanent bool) error {
	args := []string{"--ipset=" + s.name()}
	if permanent {
		args = append(args, "--permanent")
	}
	call := func(more ...string) (string, error) { return firewallCmd(ctx, h, slices.Concat(args, more)...) }
	change := func(verb string, entries []string) (err error) {
		switch {
		case len(entries) == 0:
		case !permanent && len(entries) <= fewEntries:
			_, err = call(prefixed(verb+"-entry=", entries)...)
		default:
			if _, err := host.WriteFile(h, entriesPath, []byte(strings.Join(entries, "\n")+"\n"), 0o600); err != nil {
				return err
			}
			_, err = call(verb + "-entries-from-file=" + entriesPath)
			err = errors.Join(err, host.Remove(h, entriesPath))
		}
		return err
	}
	listing, err := call("--get-entries")
	if err != nil {
		return err
	}
	held := strings.Fields(listing)
	if err := change("--remove", except(held, members)); err != nil {
		return err
	}
	return change("--add", except(members, held))
}

// except returns the words that are not among the others.
func except(words, others []string) []string {
	among := make(map[string]bool, len(others))
	for _, other := range others {
		among[other] = true
	}
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return among[word] })
}

func prefixed(prefix string, words []string) []string {
	args := make([]string, len(words))
	for i, word := range words {
		args[i] = prefix + word
	}
	return args
}
