package inventory

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// KnownHostsFile returns a line for each host key, under the host's names and addresses.
func (inv *Inventory) KnownHostsFile() []byte {
	out := []byte{}
	for _, h := range inv.Hosts {
		names := []string{h.Name, h.Name + "." + inv.Spec.Domain}
		if h.FloatingIP.IsValid() {
			names = append(names, h.FloatingIP.String())
		}
		for _, network := range h.Role.Networks {
			if ip := h.Addresses[network]; ip.IsValid() {
				names = append(names, ip.WithZone("").String())
			}
		}
		for _, key := range h.HostKeys {
			out = fmt.Appendln(out, strings.Join(names, ","), key)
		}
		if len(h.HostKeys) == 0 {
			out = fmt.Appendln(out, "#", h.Name, "has reported no host key")
		}
	}
	return out
}

// SSHConfig returns an entry for each host. A key is looked up by the host's name, whichever address leads there.
func (inv *Inventory) SSHConfig() []byte {
	out := []byte{}
	for _, h := range inv.Hosts {
		out = fmt.Appendf(out, "Host %s %[1]s.%s\n  HostName %s\n", h.Name, inv.Spec.Domain, inv.target(h).WithZone(""))
		if h.Role.SSHUser != "" {
			out = fmt.Appendf(out, "  User %s\n", h.Role.SSHUser)
		}
		out = fmt.Appendf(out, "  HostKeyAlias %s\n  StrictHostKeyChecking yes\n", h.Name)
		if inv.KnownHosts != "" {
			out = fmt.Appendf(out, "  UserKnownHostsFile %s\n", inv.KnownHosts)
		}
		out = append(out, '\n')
	}
	return out
}

const (
	sshArguments       = "ansible_ssh_args"
	sshCommonArguments = "ansible_ssh_common_args"
	sshChecking        = "ansible_ssh_host_key_checking"
)

// HostKeyOptions returns the options that have ssh accept only the host keys in a file. They must come first, as ssh keeps
// the first value of each option.
func HostKeyOptions(knownHosts string) string {
	return "-o StrictHostKeyChecking=yes -o UserKnownHostsFile=" + knownHosts
}

// withHostKeys returns the operator's variables, with muster's options for ssh ahead of any that they have.
// Where always is set, it adds those options even if they have none.
func (inv *Inventory) withHostKeys(given map[string]setting.Data, always bool) Mapping {
	vars := operatorsVariables(given)
	if inv.KnownHosts == "" {
		return vars
	}
	prefixed := func(name, first string) Variable {
		switch own := parseData(given[name]).(type) {
		case Expression:
			return Variable{name, Expression(strings.TrimSpace(first + " " + string(own)))}
		case Text:
			return Variable{name, Text(first+" ") + own}
		case secretText:
			return Variable{name, secretText(first+" ") + own}
		}
		return Variable{name, Expression(first)}
	}
	options := HostKeyOptions(inv.KnownHosts)
	var strict Mapping
	if given[sshArguments] != "" {
		strict = append(strict, prefixed(sshArguments, options))
	}
	if always || given[sshCommonArguments] != "" {
		// With checking off in ansible.cfg, Ansible would put an option of its own first.
		strict = append(strict, Variable{sshChecking, Bool(true)},
			prefixed(sshCommonArguments, strings.TrimSpace(options+" "+inv.SSHArguments)))
	}
	return vars.Overlaid(strict)
}
