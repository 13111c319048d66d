package importer

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
)

var variableName = text.NewPattern(`^[A-Za-z_]\w*$`)

// copyVariables copies Ansible's variables, with their expressions as they are.
func (j *job) copyVariables(variables []*setting) *yaml.Node {
	j.markSecrets(variables)
	return j.copyData(slices.DeleteFunc(slices.Clone(variables), func(s *setting) bool {
		valid := variableName.MatchString(s.Key)
		if !valid {
			j.skip(s, "Ansible's variables have only letters, digits and underscores in their names")
		}
		return !valid
	}))
}

// markSecrets marks the variables that a secret is made from, as x is in password: "{{ x }}".
func (j *job) markSecrets(variables []*setting) {
	var secrets []string
	for _, s := range variables {
		s.eachSecret(isSecretName(s.Key), func(secret *setting) { secrets = append(secrets, secret.names()...) })
	}
	for _, s := range reachable(variables, secrets) {
		s.secret = true
	}
}

// reachable returns the variables of the given names, and those that their expressions read in turn.
func reachable(variables []*setting, names []string) (found []*setting) {
	byName := map[string][]*setting{}
	for _, s := range variables {
		byName[s.Key] = append(byName[s.Key], s)
	}
	for i := 0; i < len(names); i++ {
		for _, s := range byName[names[i]] {
			found, names = append(found, s), append(names, s.names()...)
		}
		delete(byName, names[i])
	}
	return found
}
