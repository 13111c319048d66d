package importer

import (
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

var (
	// VariableName matches the names that Ansible allows.
	VariableName = text.NewPattern(`^[A-Za-z_]\w*$`)
	// Expression matches one of Jinja's.
	Expression = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}`)
	identifier = regexp.MustCompile(`[A-Za-z_]\w*`)
)

// Names returns the words in the expressions of s, which include the variables that they read.
func (s *Setting) Names() (names []string) {
	s.Walk(func(part *Setting) {
		for _, found := range Expression.FindAllString(part.Text, -1) {
			names = append(names, identifier.FindAllString(found, -1)...)
		}
	})
	return names
}

// CopyVariables copies Ansible's variables, with their expressions as they are.
func CopyVariables(variables []*Setting) *yaml.Node {
	MarkSecrets(variables)
	return CopyData(slices.DeleteFunc(slices.Clone(variables), func(s *Setting) bool {
		valid := VariableName.MatchString(s.Key)
		if !valid {
			s.Skip("Ansible's variables have only letters, digits and underscores in their names")
		}
		return !valid
	}))
}

// MarkSecrets marks the variables that a secret is made from, as x is in password: "{{ x }}".
func MarkSecrets(variables []*Setting) {
	var secrets []string
	for _, s := range variables {
		s.eachSecret(IsSecretName(s.Key), func(secret *Setting) { secrets = append(secrets, secret.Names()...) })
	}
	for _, s := range Reachable(variables, secrets) {
		s.secret = true
	}
}

// Reachable returns the variables of the given names, and those that their expressions read in turn.
func Reachable(variables []*Setting, names []string) (found []*Setting) {
	byName := map[string][]*Setting{}
	for _, s := range variables {
		byName[s.Key] = append(byName[s.Key], s)
	}
	for i := 0; i < len(names); i++ {
		for _, s := range byName[names[i]] {
			found, names = append(found, s), append(names, s.Names()...)
		}
		delete(byName, names[i])
	}
	return found
}

var (
	// releaseVariables each name the release, as in 3.9, v3.11.0 or -3.10.45.
	releaseVariables = []string{"openshift_release", "openshift_version", "openshift_image_tag", "openshift_pkg_version"}
	releaseNumber    = text.NewPattern(`^[-v]?([13])\.(\d{1,2})\b`)
)

// Release returns inventory.openshiftRelease, if a variable names the release. Origin's 1.x came before 3.6.
func Release(variable func(name string) *Setting) string {
	for _, name := range releaseVariables {
		s := variable(name)
		if s == nil {
			continue
		}
		parts := releaseNumber.FindStringSubmatch(s.Text)
		if parts == nil {
			continue
		}
		if minor, _ := strconv.Atoi(parts[2]); parts[1] == "1" || minor < 10 {
			return cluster.OpenShift39
		}
		return cluster.OpenShift311
	}
	return ""
}
