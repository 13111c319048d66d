package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/unitfile"
	"github.com/muster/muster/internal/wire"
)

// Check finds the mistakes in a cluster file's templates and units, and in the order of its roles. It is a cluster.Check.
// If the rest of the file has none, it also tries each template on made-up values.
func Check(b *cluster.Bundle) []cluster.Problem {
	c := &checker{Bundle: b, waits: map[string][]wait{}}
	c.sound = sync.OnceValue(func() bool { return b.Validate() == nil })
	c.madeUp = sync.OnceValue(c.makeUpValues)
	for i := range b.Spec.Roles {
		c.checkRole(&b.Spec.Roles[i], fmt.Sprintf("roles[%d].", i))
	}
	for _, name := range slices.Sorted(maps.Keys(b.Spec.Outputs)) {
		c.checkOutput(sourceOf(b, ofOutput, name, "outputs."+name, b.Spec.Outputs[name].Templated))
	}
	c.checkOrder()
	return c.problems
}

type checker struct {
	*cluster.Bundle
	sound    func() bool
	madeUp   func() Values
	problems []cluster.Problem
	// waits is by the role that waits.
	waits map[string][]wait
}

func (c *checker) add(at, format string, args ...any) {
	c.problems = append(c.problems, cluster.Problem{Path: at, Message: fmt.Sprintf(format, args...)})
}

// addMistake gives a template's mistake the line that it has in the cluster file, or in its own.
func (c *checker) addMistake(prefix string, s source, err error) {
	problem := cluster.Problem{Path: prefix + s.key, Message: err.Error()}
	fault, hasLine := errors.AsType[*mistake](err)
	switch {
	case hasLine && fault.line > 0 && s.file != "":
		problem.Message = fmt.Sprintf("%s:%d: %s", s.file, fault.line, fault.cause)
	case hasLine && !strings.Contains(strings.TrimSpace(s.Text), "\n"):
		problem.Line, problem.Message = fault.line, fault.cause
	case hasLine:
		problem.Line = fault.line
	}
	c.problems = append(c.problems, problem)
}

// checkText looks at a file that has a template or a unit. Package cluster tells of one that is missing.
func (c *checker) checkText(at string, name setting.File) {
	data, read := c.Files[name]
	if saved, err := text.Saved(data); err != nil {
		c.add(at, "cannot use %s: %v", name, err)
	} else if read && len(saved) == 0 {
		c.add(at, "cannot use %s: it is empty; fill it in, or remove this key", name)
	}
}

// parse returns nil for a template that cannot be run.
func (c *checker) parse(prefix string, s source) *parsed {
	c.checkText(prefix+s.key, s.file)
	p, err := parseTemplate(s.Text)
	if err == nil {
		err = c.checkNames(p)
	}
	if err != nil {
		c.addMistake(prefix, s, err)
		return nil
	}
	return p
}

// checkNames also covers the branches that a trial does not take.
func (c *checker) checkNames(p *parsed) error {
	var roles []string
	publishes := map[string][]string{}
	for _, role := range c.Spec.Roles {
		roles = append(roles, role.Name)
		publishes[role.Name] = slices.Sorted(maps.Keys(role.Publish))
	}
	fields := append(fieldNames(), roles...)
	for _, network := range c.Spec.Networks {
		fields = append(fields, network.Name)
	}
	for _, role := range c.Spec.Roles {
		for _, volume := range role.Volumes {
			fields = append(fields, volume.Name)
		}
	}
	for _, source := range sharedOf(&c.Spec) {
		fields = append(fields, source.name)
	}
	var faults []error
	for _, r := range p.shared {
		faults = append(faults, checkShared(&c.Spec, r))
	}
	for _, r := range p.secrets {
		faults = append(faults, unknown(r.line, "secret", r.name, slices.Sorted(maps.Keys(c.Spec.Secrets)), "add it under secrets"))
	}
	for _, r := range p.published {
		faults = append(faults, unknown(r.line, "role", r.role, roles, "name one of the file's"),
			unknown(r.line, "published value", r.name, publishes[r.role], "add it under publish in role "+r.role))
	}
	for _, r := range p.roles {
		faults = append(faults, unknown(r.line, "role", r.name, roles, "name one of the file's"))
	}
	for _, r := range p.fields {
		faults = append(faults, unknown(r.line, "field", r.name, fields, "a template starts from .Cluster, .Node, .Roles, .Shared, .LoadBalancers and .VirtualIPs"))
	}
	return cmp.Or(faults...)
}

func fieldNames() []string {
	names := []string{setting.DataVolume}
	for _, value := range []any{Data{}, Cluster{}, Node{}, Network{}, Volume{}, Shared{}} {
		for field := range reflect.TypeOf(value).Fields() {
			names = append(names, field.Name)
		}
	}
	return names
}

// unknown returns nil for a name that is known.
func unknown(line int, what, name string, known []string, fix string) error {
	if slices.Contains(known, name) {
		return nil
	}
	if nearest, near := text.Nearest(name, known); near {
		fix = "did you mean " + nearest[0] + "?"
	}
	return &mistake{line, fmt.Sprintf("there is no %s %.80q; %s", what, name, fix)}
}

func (c *checker) checkRole(role *cluster.Role, prefix string) {
	found := len(c.problems)
	for i, name := range role.After {
		c.waits[role.Name] = append(c.waits[role.Name], wait{name, fmt.Sprintf("%safter[%d]", prefix, i)})
	}
	if role.Manager() != role.Name {
		c.waits[role.Name] = append(c.waits[role.Name], wait{role.ManagedBy, prefix + "managedBy"})
	}
	for i, unit := range role.Units {
		c.checkText(fmt.Sprintf("%sunits[%d].file", prefix, i), unit.File)
	}
	c.checkPlainText(role, prefix)
	sources := sourcesOf(c.Bundle, role)
	for _, s := range sources {
		p := c.parse(prefix, s)
		if p == nil {
			continue
		}
		if err := checkExposure(role, s, p); err != nil {
			c.addMistake(prefix, s, err)
		}
		for _, value := range p.published {
			if value.role != role.Name {
				c.waits[role.Name] = append(c.waits[role.Name], wait{value.role, prefix + s.key})
			}
		}
	}
	if len(sources)+len(role.Files)+len(role.Units) > 0 && len(c.problems) == found && c.sound() {
		c.tryRole(role, prefix, sources)
	}
}

// checkExposure keeps secrets where only the right users can read them, and a node's text from becoming a unit's lines.
func checkExposure(role *cluster.Role, s source, p *parsed) error {
	const openToAll = 0o007
	exposed := func(f cluster.File) bool { return f.Path == s.Name && f.Mode.Bits()&openToAll != 0 }
	isUnitFile := s.Kind == ofUnit || (s.Kind == ofFile && unitfile.Owner(s.Name) != "")
	switch private := slices.Concat(p.secrets, p.published); {
	case len(private) > 0 && isUnitFile:
		return &mistake{private[0].line, "every user can read a unit, so it cannot hold a secret or a published value; " +
			"write that to a file, and name the file in EnvironmentFile= or LoadCredential="}
	case len(private) > 0 && s.Kind != ofFile:
		return &mistake{private[0].line, "a probe's address is shown, so it cannot hold a secret or a published value; use health.command"}
	case len(p.secrets) > 0 && slices.ContainsFunc(role.Files, exposed):
		return &mistake{p.secrets[0].line, `the file's mode opens this secret to every user; write "0600" or "0640", with owner or group`}
	}
	return nil
}

// makeUpValues gives every value a stand-in. A role with no nodes has none, as it will on the nodes.
func (c *checker) makeUpValues() Values {
	const standIn = "0123456789abcdef"
	values := newValues()
	values.SharedIPs = ExpectedShared(&c.Spec, nil)
	for name := range c.Spec.Secrets {
		values.Secrets[name] = []byte(standIn)
	}
	for _, role := range c.Spec.Roles {
		values.Members[role.Name] = nil
		values.Published[role.Name] = map[string][]byte{}
		for name := range role.Publish {
			values.Published[role.Name][name] = []byte(standIn)
		}
	}
	for _, node := range c.Spec.AllNodes() {
		values.Members[node.Role.Name] = append(values.Members[node.Role.Name], Expected(&c.Spec, node, nil))
	}
	return values
}

// tryRole runs the templates for some of the role's nodes. Those of a role with none may well fail until it has some.
func (c *checker) tryRole(role *cluster.Role, prefix string, sources []source) {
	values := c.madeUp()
	renderer := NewRenderer(Compile(c.Bundle, role, values))
	volumes := wire.CloudVolumes{}
	for _, volume := range role.AllVolumes() {
		volumes[volume.Name] = wire.CloudVolume{ID: "00000000-0000-0000-0000-000000000000"}
	}
	for _, member := range Sample(values.Members[role.Name]) {
		w := renderer.For(Own{member, volumes})
		if w.Mistake != "" {
			c.addFailure(prefix, sources, w.Mistake)
			return
		}
		if key, err := checkResult(w); err != nil {
			c.add(prefix+key, "%v", err)
			return
		}
		if !renderer.Varies() {
			return
		}
	}
}

var failedLine = text.NewPattern(`(?s)^line (\d+) of the template: (.*)$`)

// addFailure undoes failure.
func (c *checker) addFailure(prefix string, sources []source, message string) {
	for _, s := range sources {
		cause, found := strings.CutPrefix(message, failure(s, errors.New("")))
		if !found {
			continue
		}
		fault := &mistake{cause: cause}
		if parts := failedLine.FindStringSubmatch(cause); parts != nil {
			fault.line, _ = strconv.Atoi(parts[1])
			fault.cause = parts[2]
		}
		c.addMistake(prefix, s, fault)
		return
	}
}

// checkResult looks at what a node would get. It returns the key to blame.
func checkResult(w *wire.Workload) (key string, err error) {
	if target := w.Health.HTTP; target != "" {
		// The URL is never shown, as it may hold a token.
		if u, err := url.Parse(target); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
			return ofHTTP, errors.New("is not an http or https URL; write one such as http://127.0.0.1:8080/health")
		}
	}
	if target := w.Health.TCP; target != "" {
		host, port, _ := net.SplitHostPort(target)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
			return ofTCP, fmt.Errorf("%.80q is not a host and a port; write both, as in 127.0.0.1:5432", target)
		}
	}
	for i, unit := range w.Units {
		alone := wire.Workload{Units: w.Units[i : i+1]}
		if _, err := ignconfig.Parse(alone.Config()); err != nil {
			return fmt.Sprintf("units[%d]", i), fmt.Errorf("systemd cannot read %s: %w", unit.Name, err)
		}
	}
	_, err = ignconfig.Parse(w.Config())
	return "files", err
}

func (c *checker) checkOutput(s source) {
	p := c.parse("", s)
	switch {
	case p == nil:
	case p.ownNode:
		at := slices.IndexFunc(p.fields, func(r reference) bool { return r.name == "Node" })
		c.addMistake("", s, &mistake{p.fields[at].line, "an output is for no one node, so it has no .Node; pick one from .Roles"})
	case c.sound():
		// A scaling must not be refused because an output would lack its node.
		if _, err := p.render(&c.Spec, c.madeUp()); err != nil && !strings.Contains(err.Error(), noItem) {
			c.addMistake("", s, err)
		}
	}
}
