package fakecloud

import (
	"maps"
	"net/http"
	"slices"
)

const statefulExtension = "stateful-security-group"

// The protocols whose rules may have numbers, and those that Neutron takes only over IPv6.
var (
	withPorts = []string{"tcp", "udp", "sctp", "icmp", "ipv6-icmp"}
	ipv6Only  = []string{"41", "43", "44", "ipv6-icmp", "59", "60"}
)

// firewall is Neutron's extension for security groups.
type firewall struct{ *project }

func (f firewall) createGroup(o Object) {
	if f.lacks(statefulExtension) {
		require(o["stateful"] == nil, http.StatusBadRequest, "Unrecognized attribute(s) 'stateful'") //nolint:misspell // Neutron's own words
	} else {
		o.defaults(Object{"stateful": !f.config.StatelessGroups})
	}
	template := f.config.RuleTemplate
	if template == nil {
		template = []Object{{"direction": "egress", "ethertype": "IPv4"}}
	}
	for _, rule := range template {
		f.add(securityRules, rule.with(Object{"security_group_id": o.id()}))
	}
}

func (f firewall) viewGroup(o Object) Object {
	var all []Object
	for _, rule := range f.where(securityRules, "security_group_id", o.id()) {
		rule = maps.Clone(rule)
		if f.config.SpellsEveryPort && rule["port_range_max"] == nil {
			rule["port_range_min"], rule["port_range_max"] = 0, 65535
		}
		all = append(all, rule)
	}
	return Object{"security_group_rules": all}
}

func (f firewall) createRule(rule Object) {
	group := f.need(securityGroups, rule.text("security_group_id"), http.StatusNotFound)
	protocol := rule.text("protocol")
	require(rule["port_range_min"] == nil || slices.Contains(withPorts, protocol), http.StatusBadRequest, "Invalid protocol %s for port range.", protocol)
	require(rule.text("ethertype") == "IPv6" || !slices.Contains(ipv6Only, protocol), http.StatusBadRequest,
		"Invalid ethertype IPv4 for protocol %s.", protocol)
	if rule.number("port_range_min") == 1 && rule.number("port_range_max") == 65535 {
		rule["port_range_min"], rule["port_range_max"] = nil, nil
	}
	if remote := rule.text("remote_group_id"); remote != "" {
		f.need(securityGroups, remote, http.StatusNotFound)
	}
	for _, other := range f.where(securityRules, "security_group_id", group.id()) {
		differs := slices.ContainsFunc([]string{"direction", "ethertype", "protocol", "port_range_min", "port_range_max", "remote_ip_prefix", "remote_group_id"},
			func(key string) bool { return other[key] != rule[key] })
		require(differs, http.StatusConflict, "Security group rule already exists.")
	}
}

func (f firewall) removeGroup(o Object) bool {
	users := f.filter(ports, func(p Object) bool { return slices.Contains(p.values("security_groups"), any(o.id())) })
	require(len(users) == 0, http.StatusConflict, "Security Group %s in use.", o.id())
	f.drop(securityRules, "security_group_id", o.id())
	f.drop(securityRules, "remote_group_id", o.id())
	return true
}
