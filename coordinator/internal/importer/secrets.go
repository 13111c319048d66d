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

const secretStems = `passw|pass_?phrase|passcode|secret|token|credential|apikey|authkey|privkey|private_?key|webhook`

var (
	// These three match a name in snake case.
	secretName = text.NewPattern(secretStems + `|(^|_)(pw|psk|ak|creds?|salt|cookie|community|authorization)\d*(_|$)|(pass|pwd)\d*(_|$)|` +
		`keys?\d*(_(data|contents?|pem|value|hash|base64|b64))?$|hash_(path_)?(pre|suf)fix|(^|_)auth$|^rhsub_|^oreg_auth_user$|dockerconfigjson`)
	publicName = text.NewPattern(`(pub|public|authorized|gpg)_?keys?$`)
	// aboutSecret names something that only concerns one, as in token_expiration or private_key_file.
	aboutSecret = text.NewPattern(`_(file|path|dir|name|ttl|expiration|timeout|seconds|provider|driver|length|type|algorithm)$`)

	secretText = text.NewPattern(strings.Join([]string{
		`\$ANSIBLE_VAULT`, `PRIVATE KEY`, `LS0tLS1CRUdJTi`, `PuTTY-User-Key`, // the third is PEM in base64
		`://[^\s/]*@`, `://[^\s/:]*:[^/]*[^\d/][^\s]*@`, `(^|\s)[\w.-]+:[^\s/@]+@[\w-]+(\.|/|\s|$)`, // a login in a URL, or before a host
		`\$(1|2[aby]?|5|6|y|apr1|argon2\w*|pbkdf2[\w-]*)\$`, `\{S?SHA\}`, // password hashes
		`\beyJ[\w-]{8,}`, `\bAQ[A-Za-z0-9+/]{36}==`, `\bgAAAAA[\w-]{20,}`, `\b(AKIA[A-Z0-9]{16}|gh[pousr]_\w{20,}|glpat-|xox[abp]-|sha256~)`, // tokens and keys
		`(?i:(` + secretStems + `|pass\b|pwd|[_?&]key\b|\bsig\b|signature|\bauth\b)[\w-]*["']?\s*(=|:[^:]))`,
		`(?i:--[\w-]*(pass|secret|token|activationkey)|\b(bearer|authorization: *basic) \S|\b(chpasswd|sshpass|htpasswd|passwd) |identified by)`,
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

func snakeCase(name string) string {
	return notInName.ReplaceAllString(strings.ToLower(camelJoint.ReplaceAllString(name, "${1}_${2}")), "_")
}

func isSecretName(name string) bool {
	name = snakeCase(name)
	return secretName.MatchString(name) && !publicName.MatchString(name) && !aboutSecret.MatchString(name)
}

func (s *setting) looksSecret() bool {
	return s.Tag == yamldoc.VaultTag || secretText.MatchString(s.Text)
}

// eachSecret visits the values in s that lie under a secret's name, and the settings that have a secret's shape.
func (s *setting) eachSecret(named bool, visit func(*setting)) {
	_, isBoolean := yamldoc.Boolean(s.Text)
	// A key that lacks the space after its colon has its value in it.
	if s.looksSecret() || secretText.MatchString(s.Key) || named && s.Kind == yaml.ScalarNode && s.isSet() && !isBoolean {
		visit(s)
	}
	// In {key: a, value: b}, in a toleration and in {name: a, value: b}, the name that counts is a.
	var label *setting
	if s.isMap() && (s.Entry("value") != nil || s.Entry("operator") != nil || s.Entry("effect") != nil) {
		if i := slices.IndexFunc(s.children, func(c *setting) bool { return c.Key == "key" || c.Key == "name" }); i >= 0 {
			label = s.children[i]
		}
	}
	flagged := false // the item before was an option such as --password
	for _, child := range s.children {
		secret := isSecretName(child.Key) || label != nil && isSecretName(label.Text)
		child.eachSecret(named || flagged || secret && child != label, visit)
		flagged = s.Kind == yaml.SequenceNode && strings.HasPrefix(child.Text, "-") && isSecretName(child.Text)
	}
}

// minPassword keeps such values as 0 or "a" from making every like value a secret.
const minPassword = 4

func (j *job) collectPasswords(root *setting) {
	root.eachSecret(false, func(s *setting) {
		own := s.Key[strings.LastIndex(s.Key, ":")+1:] // not the class, as in nova::authtoken::interface
		if len(s.Text) >= minPassword && isSecretName(own) && !reference.MatchString(s.Text) {
			j.passwords[s.Text] = true
		}
	})
}

func (j *job) holdsSecret(s *setting) bool {
	found := false
	s.eachSecret(s.secret || isSecretName(s.Key), func(secret *setting) {
		found = found || secret.Tag == yamldoc.VaultTag || !reference.MatchString(secret.Text) || secretText.MatchString(secret.Key)
	})
	s.walk(func(part *setting) { found = found || j.repeatsPassword(part.Text) })
	return found
}

// repeatsPassword looks for one as the whole text or as a word of it. A part of a name, as in redhat/sdn, is no word.
func (j *job) repeatsPassword(text string) bool {
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=:,;&@", r) })
	return j.passwords[text] || slices.ContainsFunc(parts, func(part string) bool { return j.passwords[part] })
}

func (s *setting) walk(visit func(*setting)) {
	visit(s)
	for _, child := range s.children {
		child.walk(visit)
	}
}

// withoutSecrets cuts a path short before a key that has a secret in it.
func withoutSecrets(path string) string {
	at := secretText.FindStringIndex(path)
	if at == nil {
		return path
	}
	return path[:strings.LastIndex(path[:at[0]], ".")+1] + "(hidden)"
}
