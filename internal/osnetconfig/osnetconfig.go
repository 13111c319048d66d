// Package osnetconfig fills a node's addresses into a file for os-net-config.
package osnetconfig

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// mention also matches the near misses, which os-net-config would take for an address.
var mention = regexp.MustCompile(`\$\{[^}\n]*\}?|\$MUSTER_\w*`)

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
		for _, name := range mention.FindAllString(line, -1) {
			if value, known := values[name]; !known {
				return nil, fmt.Errorf("line %d: %s is not a variable; write one such as ${MUSTER_CTLPLANE_ADDRESS}, with a network of this cluster", i+1, text.Line(name, 80))
			} else if value == "" {
				return nil, fmt.Errorf("line %d: %s has no value; set that key on the network, and put the role on it", i+1, name)
			}
		}
		lines[i] = mention.ReplaceAllStringFunc(line, func(name string) string { return values[name] })
	}
	file = []byte(strings.Join(lines, "\n"))

	if err := check(file); err != nil {
		return nil, err
	}
	return file, nil
}

// check looks at the top of the file. What lies below is for os-net-config to judge.
func check(file []byte) error {
	root, problems := yamldoc.Read(file)
	for _, p := range problems {
		if root == nil || !strings.ContainsAny(p.Path, ".[") {
			return fmt.Errorf("line %d: %s", max(p.Line, 1), p.Message)
		}
	}
	if root != nil {
		if list := root.Entry("network_config"); list != nil && list.Kind == yaml.SequenceNode {
			return nil
		}
	}
	return errors.New("it has no network_config list at the top; give os-net-config's own file, not a Heat template")
}

func routeList(routes string) string {
	var list []string
	for route := range strings.FieldsSeq(routes) {
		destination, nexthop, _ := strings.Cut(route, ",")
		list = append(list, fmt.Sprintf(`{"ip_netmask": %q, "next_hop": %q}`, destination, nexthop))
	}
	return "[" + strings.Join(list, ", ") + "]"
}
