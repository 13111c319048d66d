package hook

import (
	"fmt"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

const (
	membersPath = wire.AgentStateDir + "/members"
	// maxListed keeps a role's variables below the kernel's limit for one. A larger role is only in the file.
	maxListed = 1000
)

// membersEnv writes every role's members to a file, and returns the variables that tell a script of them.
func membersEnv(h host.Host, table wire.HostsTable) ([]string, error) {
	if len(table.Roles) == 0 {
		return nil, nil
	}
	var lines []byte
	names, addresses := make([][]string, len(table.Roles)), make([][]string, len(table.Roles))
	for _, row := range table.Rows {
		address := row.Primary()
		if row.Role < 0 || row.Role >= len(table.Roles) || !address.IsValid() {
			continue
		}
		lines = fmt.Appendln(lines, table.Roles[row.Role], row.Index, row.Name, address)
		names[row.Role] = append(names[row.Role], row.Name)
		addresses[row.Role] = append(addresses[row.Role], address.String())
	}
	if _, err := host.WriteFile(h, membersPath, lines, 0o600); err != nil {
		return nil, err
	}
	env := []string{"MUSTER_MEMBERS=" + membersPath}
	for i, role := range table.Roles {
		if len(names[i]) <= maxListed {
			suffix := strings.ToUpper(strings.ReplaceAll(role, "-", "_"))
			env = append(env,
				"MUSTER_MEMBERS_"+suffix+"="+strings.Join(names[i], " "),
				"MUSTER_ADDRESSES_"+suffix+"="+strings.Join(addresses[i], " "))
		}
	}
	return env, nil
}
