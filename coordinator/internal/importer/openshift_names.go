package importer

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
)

// hostName leaves out addresses, whose last part is a number.
var hostName = text.NewPattern(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*([a-z0-9][a-z0-9-]*)?[a-z]([a-z0-9-]*[a-z0-9])?$`)

// dnsName returns a host's name as DNS has it, or "" if the inventory knows it by something else.
func (h *host) dnsName() string {
	name := strings.TrimSuffix(strings.ToLower(h.name), ".")
	if !hostName.MatchString(name) || name == "localhost" {
		return ""
	}
	return name
}

// commonDomain returns the longest that all names with a dot end in, unless two hosts would be namesakes without it.
func commonDomain(sets []*likeHosts) string {
	var domains []string
	names := map[string]bool{}
	for _, like := range sets {
		for _, h := range like.hosts {
			names[h.dnsName()] = true
			if _, domain, found := strings.Cut(h.dnsName(), "."); found {
				domains = append(domains, domain)
			}
		}
	}
	if len(domains) == 0 {
		return ""
	}
	common := domains[0]
	for _, domain := range domains {
		for common != "" && !strings.HasSuffix("."+domain, "."+common) {
			_, common, _ = strings.Cut(common, ".")
		}
	}
	for name := range names {
		if short, found := strings.CutSuffix(name, "."+common); found && names[short] {
			return ""
		}
	}
	return common
}

func (a *inventory) adoptedName(h *host, domain string) *yaml.Node {
	if h.dnsName() == "" {
		a.warn(h.place, "muster adopts a server by its host name, and this is none; the cluster file has a placeholder for it")
		return placeholder("the server's host name, without the domain")
	}
	return a.from(h.place, word(strings.TrimSuffix(h.dnsName(), "."+domain)))
}

// warnOfShorterNames is about the expressions whose value changes once hosts are listed without their domain.
func (a *inventory) warnOfShorterNames() {
	readsNames := func(name string) bool { return name == "inventory_hostname" || name == "groups" || name == "hostvars" }
	for _, s := range a.allVariables() {
		if slices.ContainsFunc(s.names(), readsNames) {
			a.warn(s, "this reads hosts' names, which have no domain in muster's inventory; add it where it is needed")
		}
	}
}

// warnOfAnotherFirst is about a group whose first host has the certificate authority. muster lists adopted servers by name.
func (a *inventory) warnOfAnotherFirst(group string, sets []*likeHosts, domain string) {
	g := a.list.groups[group]
	if g == nil || g.first == nil {
		return
	}
	short := func(h *host) string { return strings.TrimSuffix(h.dnsName(), "."+domain) }
	isEarlier := func(h *host) bool { return h.dnsName() != "" && short(h) < short(g.first) }
	if slices.ContainsFunc(sets, func(like *likeHosts) bool { return like.in(group) && slices.ContainsFunc(like.hosts, isEarlier) }) {
		a.warn(g.first.place, "this host is the first of %s, where the playbooks look for the certificate authority, "+
			"and muster lists the hosts by name; before a playbook runs, check that the first by name has its files too", group)
	}
}
