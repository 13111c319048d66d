package importer

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/yamldoc"
)

// The limits on working out one value, which also end a loop of references.
const (
	maxReferences = 100
	maxResolved   = 4096
)

var (
	expression = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}`)
	identifier = regexp.MustCompile(`[A-Za-z_]\w*`)
	// simpleReference is a variable, perhaps with a literal default, and with filters that leave a sound value as it is.
	simpleReference = regexp.MustCompile(`^\{\{\s*([A-Za-z_]\w*)\s*(?:\|\s*(?:default|d)\s*\(\s*('[^'\\]*'|"[^"\\]*"|\d+|true|True|false|False)\s*\)\s*)?(?:\|\s*(?:int|bool|string)\s*)*\}\}$`)
)

func isTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#")
}

// names returns the words in the expressions of s, which include the variables that they read.
func (s *setting) names() (names []string) {
	s.walk(func(part *setting) {
		for _, found := range expression.FindAllString(part.Text, -1) {
			names = append(names, identifier.FindAllString(found, -1)...)
		}
	})
	return names
}

// resolve works out the simple references in a value that a muster key needs. Anything else makes it a placeholder.
func (a *inventory) resolve(s *setting) *setting {
	if s == nil {
		return nil
	}
	budget := maxReferences
	resolved := a.substitute(s, &budget)
	if resolved == nil {
		if s.Line > 0 {
			a.warn(s, "only Ansible can work this out, so the cluster file has %s for it", cluster.Placeholder)
		}
		return s.with(cluster.Placeholder)
	}
	if s.done = true; !resolved.isSet() {
		return nil
	}
	return resolved
}

func (a *inventory) substitute(s *setting, budget *int) *setting {
	if s.looksSecret() {
		return nil
	} else if s.Kind != yaml.ScalarNode || s.Tag == yamldoc.UnsafeTag || !isTemplate(s.Text) {
		return s
	}
	follow := func(written string) *setting {
		parts := simpleReference.FindStringSubmatch(written)
		if *budget--; parts == nil || *budget < 0 || isSecretName(parts[1]) {
			return nil
		} else if target := a.lookUp(parts[1]); target != nil {
			return a.substitute(target, budget)
		} else if parts[2] != "" {
			return s.with(strings.Trim(parts[2], `'"`))
		}
		return nil
	}
	if simpleReference.MatchString(s.Text) {
		return follow(s.Text)
	}
	known := true
	joined := expression.ReplaceAllStringFunc(s.Text, func(written string) string {
		part := follow(written)
		if known = known && part != nil && part.Kind == yaml.ScalarNode && !part.Null && len(part.Text) <= maxResolved; !known {
			return ""
		}
		return part.Text
	})
	if !known || isTemplate(joined) {
		return nil
	}
	return s.with(joined)
}
