package cluster

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

const (
	maxSecrets    = 256
	maxSecretSize = 64 << 10
	// A generated secret has between these many random bytes.
	minGenerated, maxGenerated = 8, 4096
)

// readEnv adds the variables that the secrets name. checkSecretValues tells of one that is not set.
func (b *Bundle) readEnv() {
	for _, secret := range b.Spec.Secrets {
		value := os.Getenv(secret.Env)
		if value == "" {
			continue
		}
		if b.Env == nil {
			b.Env = map[string][]byte{}
		}
		b.Env[secret.Env] = []byte(value)
	}
}

// SecretValue returns the value of a secret that comes from a file or the environment.
func (b *Bundle) SecretValue(secret Secret) []byte {
	if secret.Env != "" {
		return b.Env[secret.Env]
	}
	raw := b.Files[secret.File]
	saved, err := text.Saved(raw)
	line := bytes.TrimRight(saved, "\n")
	if err != nil || !utf8.Valid(saved) || bytes.Contains(line, []byte("\n")) {
		return raw
	}
	return line // an editor ends a password's line, and that is no part of it
}

func (b *Bundle) checkSecretValues(p *problems) {
	for _, name := range slices.Sorted(maps.Keys(b.Spec.Secrets)) {
		secret, at := b.Spec.Secrets[name], keyPath("secrets", name)
		_, read := b.Files[secret.File]
		switch size := len(b.SecretValue(secret)); {
		case size > maxSecretSize:
			p.add(at, "is larger than %d KiB, the limit for a secret; check that it is the right one", maxSecretSize>>10)
		case size > 0:
		case variableName.allows(secret.Env):
			p.add(at+".env", "the variable %s is not set, or is empty; export it, and with sudo pass --preserve-env=%[1]s", secret.Env)
		case read:
			p.add(at+".file", "%s is empty; put the secret in it", secret.File)
		}
	}
	if len(b.Spec.Secrets) > 0 {
		b.checkSecretsAreText(p)
	}
}

// checkSecretsAreText keeps other bytes out of hieradata and the inventory, whose formats would change them.
func (b *Bundle) checkSecretsAreText(p *problems) {
	Each(&b.Spec, "", func(at string, value setting.Data) {
		for _, name := range SecretsIn(value) {
			if !utf8.Valid(b.SecretValue(b.Spec.Secrets[name])) {
				p.add(at, "the secret %s is not UTF-8 text, which this value must be; keep it as base64", quoted(name))
			}
		}
	})
}

// secretReference matches {{ secret "NAME" }} in the JSON of a value.
var secretReference = text.NewPattern(`\{\{ *secret +\\"([^"\\]*)\\" *\}\}`)

// SecretsIn returns the names of the secrets that a value of hieradata or of the inventory refers to.
func SecretsIn(value setting.Data) (names []string) {
	if !strings.Contains(string(value), "secret") {
		return nil
	}
	for _, match := range secretReference.Regexp().FindAllStringSubmatch(string(value), -1) {
		names = append(names, match[1])
	}
	return names
}

// jsonText matches one string in JSON, with the colon after it if it is a key.
var jsonText = text.NewPattern(`"(?:[^"\\]|\\.)*":?`)

// WithSecrets returns a copy of some values in which each reference has given way to its secret. wrap gets the JSON of each text
// that then holds one.
func WithSecrets(values map[string]setting.Data, secrets map[string][]byte, wrap func(string) string) map[string]setting.Data {
	fill := func(reference string) string {
		value, known := secrets[secretReference.FindStringSubmatch(reference)[1]]
		if !known {
			return reference
		}
		encoded := yamldoc.JSONText(string(value))
		return encoded[1 : len(encoded)-1]
	}
	filled := maps.Clone(values)
	for name, value := range values {
		if SecretsIn(value) == nil {
			continue
		}
		filled[name] = setting.Data(jsonText.Regexp().ReplaceAllStringFunc(string(value), func(literal string) string {
			if !secretReference.MatchString(literal) {
				return literal
			}
			return wrap(secretReference.Regexp().ReplaceAllStringFunc(literal, fill))
		}))
	}
	return filled
}

// unsafeText matches, in JSON, a text under the tag !unsafe.
var unsafeText = text.NewPattern(`\{"__ansible_unsafe": *"(?:[^"\\]|\\.)*"\}`)

// These match what is left of a text once its references are taken out.
var (
	malformedReference = text.NewPattern(`\{\{-? *secret +(\\"|['“‘\w])[^|}]*\}\}`)
	jinjaExpression    = text.NewPattern(`\{[{%]`)
)

// checkReferences looks at one value of hieradata or of the inventory.
func (c workloadChecker) checkReferences(at string, value setting.Data) {
	if !strings.Contains(string(value), "secret") {
		return
	}
	if len(c.spec.Secrets) == 0 {
		// Other tools' templates have such references too, and !unsafe is how a variable carries one.
		value = setting.Data(unsafeText.Regexp().ReplaceAllString(string(value), "null"))
	}
	for _, name := range SecretsIn(value) {
		if _, known := c.spec.Secrets[name]; !known {
			c.add(at, "there is no secret %s; add it under secrets", quoted(name))
		}
	}
	for _, literal := range jsonText.Regexp().FindAllString(string(value), -1) {
		rest := secretReference.Regexp().ReplaceAllString(literal, "")
		switch {
		case len(c.spec.Secrets) > 0 && malformedReference.MatchString(rest) && !inventoryPath.MatchString(at):
			c.add(at, `this looks like a reference to a secret; write it as {{ secret "NAME" }}`)
		case rest == literal:
		case strings.HasSuffix(literal, ":"):
			c.add(at, "a key cannot refer to a secret; move the reference to a value")
		case jinjaExpression.MatchString(rest) && inventoryPath.MatchString(at):
			c.add(at, "Ansible must not evaluate text that holds a secret; give the secret a variable of its own, and use that here")
		}
	}
}
