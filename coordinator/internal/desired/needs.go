package desired

import (
	"slices"
	"sync"

	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/wire"
)

// need is a setting that an agent below some level drops, refuses or carries out only in part.
type need struct {
	// what is in the operator's words, and follows "for".
	what  string
	level int
}

// configNeeds has an entry for each of ignconfig's features.
var configNeeds = map[string]need{
	ignconfig.FeatureSpec36:       {"Ignition 3.6", 1},
	ignconfig.FeatureLeftoverKeys: {"an Ignition config with keys left over from spec 2", 1},
}

// removals are the keys whose secrets or files stay on the node when they leave the file, under an agent below the level.
var removals = []struct {
	need
	has func(*wire.Assignment) bool
}{
	{need{"the removal of aws", 1}, func(a *wire.Assignment) bool { return a.Prepare.AWS.AccessKeyID != "" }},
	{need{"the removal of tls", 1}, func(a *wire.Assignment) bool {
		return a.Steps.TLS.CertificateFile != "" || len(a.Steps.TLS.CAFiles) > 0
	}},
	{need{"the removal of hieradata", 1}, (*wire.Assignment).WantsHiera},
	{need{"the removal of repos", 1}, func(a *wire.Assignment) bool { return len(a.Prepare.Repos) > 0 }},
	{need{"the removal of ignition", 1}, func(a *wire.Assignment) bool { return a.Ignition != nil }},
}

var loginRemoval = need{"the removal of an Ignition user or password", 1}

// demands are what a template asks of an agent.
type demands struct {
	needs []need
	// logins name the users of its Ignition config, and their passwords.
	logins []string
}

// demandsOf returns a function that works them out once. Configs are large, and only a node with an earlier agent asks.
// served is what the bootstrap node would give the node, and may be nil.
func demandsOf(a *wire.Assignment, served []byte) func() demands {
	return sync.OnceValue(func() (d demands) {
		if a.SSHKeys != nil {
			d.needs = append(d.needs, need{"a change of sshKeys", 1})
		}
		if a.Ignition == nil {
			return d
		}
		for _, config := range configsOf(a.Ignition, served) {
			for _, feature := range ignconfig.Features(config) {
				d.needs = append(d.needs, configNeeds[feature])
			}
			parsed, _ := ignconfig.Parse(config) // a plan has refused one that does not parse
			for _, user := range parsed.Passwd.Users {
				d.logins = append(d.logins, user.Name)
				if user.PasswordHash != nil {
					d.logins = append(d.logins, user.Name+":password")
				}
			}
		}
		return d
	})
}

// configsOf returns the configs that muster holds and the node may apply: its own, and the served one that it asks or points to.
func configsOf(source *wire.Ignition, served []byte) (configs [][]byte) {
	if source.Config != nil {
		configs = append(configs, source.Config)
		if own, err := ignconfig.Parse(source.Config); err != nil || !ignconfig.IsPointer(own) {
			return configs
		}
	}
	if served != nil {
		configs = append(configs, served)
	}
	return configs
}

// Beyond names the template's settings that an agent of this level cannot carry out.
func (t *Template) Beyond(level int) []string {
	if level >= wire.Level {
		return nil
	}
	return above(level, t.demands().needs)
}

// BeyondAfter is Beyond for a node that runs on another template now, and so also has things to take away.
func (t *Template) BeyondAfter(present *Template, level int) []string {
	if level >= wire.Level {
		return nil
	}
	needs := slices.Clone(t.demands().needs)
	for _, removal := range removals {
		if removal.has(&present.shared) && !removal.has(&t.shared) {
			needs = append(needs, removal.need)
		}
	}
	gone := func(login string) bool { return !slices.Contains(t.demands().logins, login) }
	if t.shared.Ignition != nil && slices.ContainsFunc(present.demands().logins, gone) {
		needs = append(needs, loginRemoval)
	}
	return above(level, needs)
}

func above(level int, needs []need) (names []string) {
	for _, n := range needs {
		if n.level > level && !slices.Contains(names, n.what) {
			names = append(names, n.what)
		}
	}
	return names
}
