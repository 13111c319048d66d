package importer

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// Nothing marks a secret in these files, so it is told by its name or its shape. In doubt, a value is left out.

const secretReason = "it holds, or may hold, a password, token or key"

const (
	secretStems = `passw|pass_?phrase|passcode|secret|token|credential|apikey|authkey|privkey|private_?key|webhook`
	// oneWordShapes are those that need no space or sign: PEM in base64, tokens, keys and options.
	oneWordShapes = `LS0tLS1CRUdJTi|PuTTY-User-Key|\b(eyJ[\w-]{8,}|gAAAAA[\w-]{20,}|AKIA[A-Z0-9]{16}|gh[pousr]_\w{20,}|glpat-|xox[abp]-)|` +
		`--(?i:[\w-]*(pass|secret|token|activationkey))`
)

var (
	// These three match a name in snake case.
	secretName = text.NewPattern(secretStems + `|(^|_)(pw|psk|ak|creds?|salt|cookie|community|authorization)\d*(_|$)|(pass|pwd)\d*(_|$)|` +
		`keys?\d*(_(data|contents?|pem|value|hash|base64|b64))?$|hash_(path_)?(pre|suf)fix|(^|_)auth$|^rhsub_|^oreg_auth_user$|dockerconfigjson`)
	publicName = text.NewPattern(`(pub|public|authorized|gpg)_?keys?$`)
	// aboutSecret names something that only concerns one, as in token_expiration or private_key_file.
	aboutSecret = text.NewPattern(`_(file|path|dir|name|ttl|expiration|timeout|seconds|provider|driver|length|type|algorithm)$`)

	oneWord    = text.NewPattern(`^[\w./-]*$`)
	secretWord = text.NewPattern(oneWordShapes)
	// Each of these shapes but the first needs a character that oneWord lacks.
	secretText = text.NewPattern(strings.Join([]string{
		oneWordShapes, `\$ANSIBLE_VAULT`, `PRIVATE KEY`, `\bAQ[A-Za-z0-9+/]{36}==`, `\bsha256~`,
		`://[^\s/]*@`, `://[^\s/:]*:[^/]*[^\d/][^\s]*@`, `(^|\s)[\w.-]+:[^\s/@]+@[\w-]+(\.|/|\s|$)`, // a login in a URL, or before a host
		`\$(1|2[aby]?|5|6|y|apr1|argon2\w*|pbkdf2[\w-]*)\$`, `\{S?SHA\}`, // password hashes
		`(?i:(` + secretStems + `|pass\b|pwd|[_?&]key\b|\bsig\b|signature|\bauth\b)[\w-]*["']?\s*(=|:[^:]))`,
		`(?i:\b(bearer|authorization: *basic) \S|\b(chpasswd|sshpass|htpasswd|passwd) |identified by)`,
		`\b(login|curl|mysql\w*|ipmitool|ipa-client-install|ldap\w+|useradd|usermod)\b.*\s(-[pPuUw]|--user)`,
		`(?i:\{[{%][^}]*(` + secretStems + `))`, // an expression, which may have a secret for its default
	}, "|"))
	// secretInScript is wider, as a command can pass a secret in any way.
	secretInScript = text.NewPattern(`(?i)` + secretStems)

	// reference only says where a secret is kept: in another variable, the environment, a file or hiera.
	reference = text.NewPattern(`^(\{\{\s*([A-Za-z_][\w.]*|lookup\(\s*['"](env|file)['"]\s*,\s*['"][\w./~-]+['"]\s*\))\s*(\|\s*\w+\s*)*\}\}|` +
		`%\{(hiera|lookup|alias)\(['"][\w:.]+['"]\)\})$`)

	camelJoint = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
)

// SnakeCase writes InternalApi as internal_api.
func SnakeCase(name string) string {
	return notInName.ReplaceAllString(strings.ToLower(camelJoint.ReplaceAllString(name, "${1}_${2}")), "_")
}

// IsSecretName reports whether a key or a variable of this name may hold a secret.
func IsSecretName(name string) bool {
	name = SnakeCase(name)
	return secretName.MatchString(name) && !publicName.MatchString(name) && !aboutSecret.MatchString(name)
}

// hasSecretShape spares most text the slow pattern.
func hasSecretShape(text string) bool {
	if oneWord.MatchString(text) {
		return secretWord.MatchString(text)
	}
	return secretText.MatchString(text)
}

// LooksSecret reports whether a single value has the shape of a secret.
func (s *Setting) LooksSecret() bool {
	return s.Tag == yamldoc.VaultTag || hasSecretShape(s.Text)
}

// eachSecret visits the values in s that lie under a secret's name, and the settings that have a secret's shape.
func (s *Setting) eachSecret(named bool, visit func(*Setting)) {
	_, isBoolean := yamldoc.Boolean(s.Text)
	// A key that lacks the space after its colon has its value in it.
	if s.LooksSecret() || hasSecretShape(s.Key) || named && s.Kind == yaml.ScalarNode && s.IsSet() && !isBoolean {
		visit(s)
	}
	// In {key: a, value: b}, in a toleration and in {name: a, value: b}, the name that counts is a.
	var label *Setting
	if s.Has("value", "operator", "effect") {
		label = Find(s.Children, func(c *Setting) bool { return c.Key == "key" || c.Key == "name" })
	}
	flagged := false // the item before was an option such as --password
	for _, child := range s.Children {
		secret := IsSecretName(child.Key) || label != nil && IsSecretName(label.Text)
		child.eachSecret(named || flagged || secret && child != label, visit)
		flagged = s.Kind == yaml.SequenceNode && strings.HasPrefix(child.Text, "-") && IsSecretName(child.Text)
	}
}

// minPassword keeps such values as 0 or "a" from making every like value a secret.
const minPassword = 4

// CollectPasswords remembers the secrets in s, so that they are known under a harmless name too.
func (j *Job) CollectPasswords(s *Setting) {
	s.eachSecret(IsSecretName(s.Key), func(s *Setting) {
		own := s.Key[strings.LastIndex(s.Key, ":")+1:] // not the class, as in nova::authtoken::interface
		if len(s.Text) >= minPassword && IsSecretName(own) && !reference.MatchString(s.Text) {
			j.passwords[s.Text] = true
		}
	})
}

// SkipIfSecret leaves out a setting with a secret anywhere in it, and reports whether it did.
func (s *Setting) SkipIfSecret() bool {
	found := s.HoldsSecret()
	if found {
		s.Skip(secretReason)
	}
	return found
}

// TakeScript takes a script, or nothing if that may hold a secret.
func (s *Setting) TakeScript() string {
	if s != nil && (s.HoldsSecret() || secretInScript.MatchString(s.Text)) {
		s.Skip(secretReason)
		return ""
	}
	return s.Take()
}

// HoldsSecret reports whether there may be a secret anywhere in s.
func (s *Setting) HoldsSecret() bool {
	found := false
	s.eachSecret(s.secret || IsSecretName(s.Key), func(secret *Setting) {
		found = found || secret.Tag == yamldoc.VaultTag || !reference.MatchString(secret.Text) || hasSecretShape(secret.Key)
	})
	s.Walk(func(part *Setting) { found = found || s.job.repeatsPassword(part.Text) })
	return found
}

// repeatsPassword looks for one as the whole text or as a word of it. A part of a name, as in redhat/sdn, is no word.
func (j *Job) repeatsPassword(text string) bool {
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=:,;&@", r) })
	return j.passwords[text] || slices.ContainsFunc(parts, func(part string) bool { return j.passwords[part] })
}

// withoutSecrets cuts a path short before a key that has a secret in it.
func withoutSecrets(path string) string {
	at := secretText.FindStringIndex(path)
	if at == nil {
		return path
	}
	return path[:strings.LastIndex(path[:at[0]], ".")+1] + "(hidden)"
}
