package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

var (
	secretCall = text.NewPattern(`\{\{-? *secret +"([^"]*)"`)
	// ownAction matches what only one of muster's templates would have. Other programs' files may be templates too.
	ownAction = text.NewPattern(`\{\{[^}]*(published +"|\.Roles\.|\.Node\.(Name|Index|Address|FQDN|Networks|Volumes)\b)`)
	fileName  = text.NewPattern(`^[\w./-]+\.(tmpl|tpl|gotmpl|template|j2)$`)
)

// checkPlainText finds a template that is written where nothing would work it out, and a file's name in a template's place.
func (c *checker) checkPlainText(role *cluster.Role, prefix string) {
	namesSecret := func(written string) bool {
		return slices.ContainsFunc(secretCall.Regexp().FindAllStringSubmatch(written, -1), func(match []string) bool {
			_, known := c.Spec.Secrets[match[1]]
			return known
		})
	}
	checkSource := func(at string, s cluster.Source) {
		if s.Content != nil && (namesSecret(*s.Content) || ownAction.MatchString(*s.Content)) {
			c.add(at+".content", "this is written out as it is, with its {{ }}; use template in place of content, or file to keep that text")
		}
		if fileName.MatchString(s.Template) {
			c.add(at+".template", "this is a file's name; use templateFile in place of template, or content to keep that text")
		}
	}
	for i, file := range role.Files {
		checkSource(fmt.Sprintf("%sfiles[%d]", prefix, i), file.Source)
	}
	for i, unit := range role.Units {
		checkSource(fmt.Sprintf("%sunits[%d]", prefix, i), unit.Source)
	}
	checkScript := func(at, command string) {
		if namesSecret(command) {
			c.add(at, "a script is no template; write the secret to one of the role's files, and read that")
		}
	}
	checkScript(prefix+"health.command", role.Health.Command)
	if len(c.Spec.Secrets) > 0 {
		cluster.Each(role, strings.TrimSuffix(prefix, "."), func(at string, hook setting.Hook) { checkScript(at, hook.Command) })
	}
}
