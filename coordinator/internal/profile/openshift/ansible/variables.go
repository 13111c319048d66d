package ansible

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// prefix starts the variables of openshift-ansible's OpenStack role.
const prefix = "openshift_openstack_"

// variables holds the groups' variables, and works out those that muster's keys need.
type variables struct {
	job *importer.Job
	// groups has each group's variables from group_vars and, once they are joined, from the inventories.
	groups map[string]*setting
}

// The limits on working out one value, which also end a loop of references.
const (
	maxReferences = 100
	maxResolved   = 4096
)

// simpleReference is a variable, perhaps with a literal default, and with filters that leave a sound value as it is.
var simpleReference = text.NewPattern(`^\{\{\s*([A-Za-z_]\w*)\s*(?:\|\s*(?:default|d)\s*\(\s*('[^'\\]*'|"[^"\\]*"|\d+|true|True|false|False)\s*\)\s*)?(?:\|\s*(?:int|bool|string)\s*)*\}\}$`)

func isTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#")
}

// resolve works out the simple references in a value that a muster key needs. Anything else makes it a placeholder.
func (v *variables) resolve(s *setting) *setting {
	if s == nil {
		return nil
	}
	resolved := v.substitute(s, new(maxReferences))
	if resolved == nil {
		if s.Line > 0 {
			s.Warn("only Ansible can work this out, so the cluster file has %s for it", cluster.Placeholder)
		}
		return s.With(cluster.Placeholder)
	}
	s.Done = true
	if !resolved.IsSet() {
		return nil
	}
	return resolved
}

func (v *variables) substitute(s *setting, budget *int) *setting {
	if s == nil || s.LooksSecret() {
		return nil
	} else if s.Kind != yaml.ScalarNode || s.Tag == yamldoc.UnsafeTag || !isTemplate(s.Text) {
		return s
	}
	follow := func(written string) *setting {
		parts := simpleReference.FindStringSubmatch(written)
		*budget--
		if parts == nil || *budget < 0 || importer.IsSecretName(parts[1]) {
			return nil
		} else if target := v.lookUp(parts[1]); target != nil {
			return v.substitute(target, budget)
		} else if parts[2] != "" {
			return s.With(strings.Trim(parts[2], `'"`))
		}
		return nil
	}
	if simpleReference.MatchString(s.Text) {
		return follow(s.Text)
	}
	known := true
	joined := importer.Expression.ReplaceAllStringFunc(s.Text, func(written string) string {
		part := follow(written)
		known = known && part != nil && part.Kind == yaml.ScalarNode && !part.Null && len(part.Text) <= maxResolved
		if !known {
			return ""
		}
		return part.Text
	})
	if !known || isTemplate(joined) {
		return nil
	}
	return s.With(joined)
}

// usual has the role's defaults, without their prefix.
var usual = map[string]string{
	"stack_name": "openshift-cluster", "clusterid": "openshift", "public_dns_domain": "example.com",
	"num_masters": "1", "num_infra": "1", "num_nodes": "1", "num_etcd": "0", "num_cns": "0",
	"master_hostname": "master", "infra_hostname": "infra-node", "node_hostname": "app-node", "cns_hostname": "cns", "etcd_hostname": "etcd", "lb_hostname": "lb",
	"docker_volume_size": "15", "etcd_volume_size": "2", "lb_volume_size": "5",
	"keypair_name": "openshift", "user": "openshift", "subnet_cidr": "192.168.99.0/24",
}

// lookUp returns a variable as it is written. Servers are made on localhost, which sees only those of all;
// the variables that the hosts read too are OSEv3's first.
func (v *variables) lookUp(name string) *setting {
	short, isOwn := strings.CutPrefix(name, prefix)
	s := v.groups["all"].Peek(name)
	if !isOwn {
		return cmp.Or(v.groups["OSEv3"].Peek(name), s)
	} else if value, ok := usual[short]; ok && s == nil {
		return v.job.Assumed(value)
	}
	return s
}

func (v *variables) variable(name string) *setting { return v.resolve(v.lookUp(name)) }

// quietly returns a variable if it can be worked out, and says nothing if it cannot.
func (v *variables) quietly(name string) *setting {
	return v.substitute(v.lookUp(name), new(maxReferences))
}

// own returns the first of the role's variables that is set, and leaves the rest unread.
func (v *variables) own(names ...string) *setting {
	for _, name := range names {
		if s := v.variable(prefix + name); s != nil {
			return s
		}
	}
	return nil
}

// required is a placeholder for a variable of the role's that is not set.
func (v *variables) required(name string) *setting {
	return cmp.Or(v.own(name), v.job.Assumed(cluster.Placeholder))
}

func (v *variables) clusterName() *setting {
	name := cmp.Or(v.own("stack_name"), v.job.Assumed(usual["stack_name"]))
	return name.Rewrite(strings.NewReplacer(".", "-", "_", "-").Replace).Rewrite(strings.ToLower)
}

// groupVars has every variable but those of the role that became keys, unless an expression reads them.
func (v *variables) groupVars() *yaml.Node {
	names := slices.Sorted(maps.Keys(v.groups))
	all := slices.Concat(importer.Each(names, func(name string) []*setting { return v.groups[name].Children })...)
	becameKey := func(s *setting) bool { return s.Done && strings.HasPrefix(s.Key, prefix) }
	var read []string
	for _, s := range all {
		if !becameKey(s) {
			read = append(read, s.Names()...)
		}
	}
	needed := map[*setting]bool{}
	for _, s := range importer.Reachable(all, read) {
		needed[s] = true
	}
	var entries []any
	for _, name := range names {
		var kept []*setting
		for _, s := range v.groups[name].Children {
			switch {
			case becameKey(s) && !needed[s]:
				continue
			case s.Key == prefix+"provision_user_commands" && len(s.Children) > 0:
				s.Skip("put the commands in a script, and name that in userData")
				continue
			case !s.Done && strings.HasPrefix(s.Key, prefix) && !s.HoldsSecret():
				s.Skip("it sets no key of muster's, and is kept only as a variable")
			}
			kept = append(kept, s)
		}
		entries = append(entries, name, v.groups[name].Gives(importer.CopyVariables(kept)))
	}
	return importer.Keys(entries...)
}
