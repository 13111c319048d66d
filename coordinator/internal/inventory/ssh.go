package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/pkg/cluster"
)

// KnownHostsFile returns a line for each host key, under the host's names and addresses.
func (inv *Inventory) KnownHostsFile() []byte {
	out := []byte{}
	for i := range inv.hosts {
		h := &inv.hosts[i]
		names := []string{h.Name, h.Name + "." + inv.spec.Domain}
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
	for i := range inv.hosts {
		h := &inv.hosts[i]
		out = fmt.Appendf(out, "Host %s %[1]s.%s\n  HostName %s\n  User %s\n  HostKeyAlias %[1]s\n  StrictHostKeyChecking yes\n",
			h.Name, inv.spec.Domain, inv.target(h).WithZone(""), login(h))
		if inv.KnownHosts != "" {
			out = fmt.Appendf(out, "  UserKnownHostsFile %s\n", inv.KnownHosts)
		}
		out = append(out, '\n')
	}
	return out
}

const (
	sshArguments = "ansible_ssh_common_args"
	sshChecking  = "ansible_ssh_host_key_checking"
)

// withHostKeys returns the operator's variables, with muster's options for ssh ahead of any that they have.
// Where always is set, it adds those options even if they have none.
func (inv *Inventory) withHostKeys(given map[string]cluster.Data, always bool) mapping {
	vars := operatorsVariables(given)
	if inv.KnownHosts == "" || (!always && given[sshArguments] == "") {
		return vars
	}
	arguments := "-o StrictHostKeyChecking=yes -o UserKnownHostsFile=" + inv.KnownHosts
	vars = slices.DeleteFunc(vars, func(v variable) bool {
		if own, isText := v.value.(expression); isText && v.name == sshArguments {
			arguments += " " + string(own)
		}
		return v.name == sshArguments || v.name == sshChecking
	})
	// With checking off in ansible.cfg, Ansible would put an option of its own first, and ssh takes the first.
	return sorted(append(vars, variable{sshArguments, expression(arguments)}, variable{sshChecking, boolean(true)}))
}
