package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// The kinds of thing that a template can give.
const (
	ofFile   = "file"
	ofUnit   = "unit"
	ofHTTP   = "health.http"
	ofTCP    = "health.tcp"
	ofOutput = "output"
)

// source is one template, and what it is for.
type source struct {
	Kind string `json:"kind"`
	// Name is a file's path, or a unit's or an output's name.
	Name string `json:"name,omitempty"`
	Text string `json:"text"`

	// key is its place in the cluster file, below its role's. file is where its text came from, if not from there.
	key  string
	file setting.File
}

func (s source) String() string { return strings.TrimSpace(s.Kind + " " + s.Name) }

func sourceOf(b *cluster.Bundle, kind, name, key string, t cluster.Templated) source {
	if t.TemplateFile == "" {
		return source{Kind: kind, Name: name, Text: t.Template, key: key + ".template"}
	}
	saved, _ := text.Saved(b.Files[t.TemplateFile]) // Check refuses what is not text
	return source{Kind: kind, Name: name, Text: string(saved), key: key + ".templateFile", file: t.TemplateFile}
}

// sourcesOf returns all of a role's templates.
func sourcesOf(b *cluster.Bundle, role *cluster.Role) (all []source) {
	for i, file := range role.Files {
		if file.IsTemplate() {
			all = append(all, sourceOf(b, ofFile, file.Path, fmt.Sprintf("files[%d]", i), file.Templated))
		}
	}
	for i, unit := range role.Units {
		if unit.IsTemplate() {
			all = append(all, sourceOf(b, ofUnit, unit.Name, fmt.Sprintf("units[%d]", i), unit.Templated))
		}
	}
	for _, probe := range []source{{Kind: ofHTTP, Text: role.Health.HTTP}, {Kind: ofTCP, Text: role.Health.TCP}} {
		if probe.Text != "" {
			probe.key = probe.Kind
			all = append(all, probe)
		}
	}
	return all
}

// put gives a template's result its place in a workload, whose lists must be the caller's own.
func (s source) put(w *wire.Workload, result []byte) {
	switch s.Kind {
	case ofFile:
		fileAt(w, s.Name).Contents = result
	case ofUnit:
		w.Units[slices.IndexFunc(w.Units, func(u wire.Unit) bool { return u.Name == s.Name })].Contents = result
	case ofHTTP:
		w.Health.HTTP = strings.TrimSpace(string(result))
	case ofTCP:
		w.Health.TCP = strings.TrimSpace(string(result))
	}
}

func fileAt(w *wire.Workload, path string) *wire.File {
	return &w.Files[slices.IndexFunc(w.Files, func(f wire.File) bool { return f.Path == path })]
}

// rolesRead returns the roles whose members a template can read.
func (p *parsed) rolesRead(spec *cluster.Spec) (names []string) {
	for _, role := range spec.Roles {
		if p.allRoles || slices.ContainsFunc(p.roles, func(r reference) bool { return r.name == role.Name }) {
			names = append(names, role.Name)
		}
	}
	return names
}

// RolesRead returns the roles whose members any of a role's templates can read, sorted.
func RolesRead(b *cluster.Bundle, role *cluster.Role) (names []string) {
	for _, s := range sourcesOf(b, role) {
		if p, err := parseTemplate(s.Text); err == nil {
			names = append(names, p.rolesRead(&b.Spec)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func newValues() Values {
	return Values{Secrets: map[string][]byte{}, Published: map[string]map[string][]byte{}, Members: map[string][]Member{}}
}

// take adds the values that a template can read.
func (v *Values) take(p *parsed, spec *cluster.Spec, from Values) {
	for _, secret := range p.secrets {
		v.Secrets[secret.name] = from.Secrets[secret.name]
	}
	for _, value := range p.published {
		if v.Published[value.role] == nil {
			v.Published[value.role] = map[string][]byte{}
		}
		v.Published[value.role][value.name] = from.Published[value.role][value.name]
	}
	for _, role := range p.rolesRead(spec) {
		v.Members[role] = from.Members[role]
	}
	v.Shared.take(p, spec, from.SharedIPs)
}

// lacks names a value that a template can read and that is not known yet, or returns "". What one role publishes is passed over.
func (v *Values) lacks(p *parsed, spec *cluster.Spec, passedOver string) string {
	for _, role := range p.rolesRead(spec) {
		if _, known := v.Members[role]; !known {
			return AddressesOf(role)
		}
	}
	for _, source := range p.sharedRead(spec) {
		if _, whole := source.find(v.SharedIPs); !whole {
			return "the address of " + source.key
		}
	}
	for _, value := range p.published {
		if value.role != passedOver && v.Published[value.role][value.name] == nil {
			return fmt.Sprintf("role %s to publish %s", value.role, value.name)
		}
	}
	return ""
}

// AddressesOf completes "waiting for", while the cloud has yet to give some node of a role its addresses.
func AddressesOf(role string) string { return "the addresses of role " + role }

// render runs a template that is for no one node.
func (p *parsed) render(spec *cluster.Spec, known Values) ([]byte, error) {
	read := newValues()
	read.take(p, spec, known)
	return p.execute(layoutOf(spec).data(read), read)
}

// Output returns the text of one of the spec's outputs, and says whether a secret or a published value may be in it.
func Output(b *cluster.Bundle, name string, known Values) (result []byte, private bool, err error) {
	p, err := parseTemplate(sourceOf(b, ofOutput, name, "", b.Spec.Outputs[name].Templated).Text)
	if err != nil {
		return nil, false, err
	}
	if awaited := known.lacks(p, &b.Spec, ""); awaited != "" {
		return nil, false, fmt.Errorf("it waits for %s: muster nodes says why, or muster plan what the cloud lacks", awaited)
	}
	result, err = p.render(&b.Spec, known)
	return result, p.isPrivate(), err
}

func (p *parsed) isPrivate() bool { return len(p.secrets)+len(p.published) > 0 }
