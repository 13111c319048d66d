// Package osnetconfig fills a node's addresses into a file for os-net-config.
package osnetconfig

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/text"
)

// mention also matches the near misses, which os-net-config would take for an address.
var mention = text.NewPattern(`\$\{[^}\n]*\}?|\$MUSTER_\w*`)

// Fill replaces each ${NAME} with its value among variables, which are a hook's. It leaves out the lines that are comments.
func Fill(file []byte, variables []string) ([]byte, error) {
	file, err := text.Saved(file)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasSuffix(name, "_ROUTES") {
			value = routeList(value)
		}
		values["${"+name+"}"] = value
	}
	lines := strings.Split(string(file), "\n")
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			lines[i] = ""
			continue
		}
		for _, name := range mention.Regexp().FindAllString(line, -1) {
			if value, known := values[name]; !known {
				return nil, fmt.Errorf("line %d: %s is not a variable; write one such as ${MUSTER_CTLPLANE_ADDRESS}, with a network of this cluster", i+1, text.Line(name, 80))
			} else if value == "" {
				return nil, fmt.Errorf("line %d: %s has no value; set that key on the network, and put the role on it", i+1, name)
			}
		}
		lines[i] = mention.Regexp().ReplaceAllStringFunc(line, func(name string) string { return values[name] })
	}
	return []byte(strings.Join(lines, "\n")), nil
}

func routeList(routes string) string {
	var list []string
	for route := range strings.FieldsSeq(routes) {
		destination, nexthop, _ := strings.Cut(route, ",")
		list = append(list, fmt.Sprintf(`{"ip_netmask": %q, "next_hop": %q}`, destination, nexthop))
	}
	return "[" + strings.Join(list, ", ") + "]"
}
