package cluster

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

const (
	// maxEntries bounds a role's files, its units, and the cluster's outputs.
	maxEntries = 256
	// MaxPublished bounds the files that a role publishes.
	MaxPublished   = 16
	maxPathLength  = 1024
	maxFailures    = 1000
	leastInterval  = setting.Duration(100 * time.Millisecond)
	oneSource      = "give one of content, file, template and templateFile"
	agentsOwnFiles = "/var/lib/muster-agent/"
	agentsConfig   = "/etc/muster/"
)

var valueName = newNameRule(`[A-Za-z0-9][\w.-]*`, 63)

// workloadChecker checks the keys of services. The coordinator checks what their templates say.
type workloadChecker checker

func (c workloadChecker) check() {
	c.checkSecrets()
	Each(c.spec, "", c.checkReferences)
	c.checkNames("outputs", slices.Sorted(maps.Keys(c.spec.Outputs)), maxEntries)
	for name, output := range c.spec.Outputs {
		if countSet(output.Template != "", output.TemplateFile != "") != 1 {
			c.add(keyPath("outputs", name), "give one of template and templateFile")
		}
	}
	for at, role := range c.spec.eachRole() {
		if role.Quorum && role.Kind != "" && role.Kind != setting.Master {
			c.add(at+".quorum", "a role of kind %s holds no quorum; remove this key, or the kind", role.Kind)
		}
		c.checkAfter(role, at+".after")
		c.checkManager(role, at)
		c.checkMembership(role, at+".hooks")
		c.checkFiles(role, at+".files")
		c.checkUnits(role.Units, at+".units")
		c.checkNames(at+".publish", slices.Sorted(maps.Keys(role.Publish)), MaxPublished)
		for name, file := range role.Publish {
			c.checkPath(keyPath(at+".publish", name), file)
		}
		c.checkHealth(role, at+".health")
	}
}

func countSet(set ...bool) int {
	return len(slices.DeleteFunc(set, func(isSet bool) bool { return !isSet }))
}

func (s Source) count() int {
	return countSet(s.Content != nil, s.File != "", s.Template != "", s.TemplateFile != "")
}

func (c workloadChecker) checkCount(at string, count, limit int) (within bool) {
	if count > limit {
		c.add(at, "there are %d; the limit is %d, so remove some", count, limit)
	}
	return count <= limit
}

func (c workloadChecker) checkNames(at string, names []string, limit int) {
	c.checkCount(at, len(names), limit)
	for _, name := range names {
		if !valueName.allows(name) {
			c.add(keyPath(at, name), "cannot use that name; use up to 63 letters, digits, dots, hyphens and underscores")
		}
	}
}

func (c workloadChecker) checkSecrets() {
	names := slices.Sorted(maps.Keys(c.spec.Secrets))
	c.checkNames("secrets", names, maxSecrets)
	for _, name := range names {
		switch secret, at := c.spec.Secrets[name], keyPath("secrets", name); {
		case countSet(secret.Generate != 0, secret.File != "", secret.Env != "") != 1:
			c.add(at, "give one of generate, file and env, as in {generate: 32}")
		case secret.Generate != 0 && (secret.Generate < minGenerated || secret.Generate > maxGenerated):
			c.add(at+".generate", "must be from %d to %d bytes", minGenerated, maxGenerated)
		case secret.Env != "" && !variableName.allows(secret.Env):
			// The text is never shown, in case a shell has put the secret itself here.
			c.add(at+".env", "is not a variable's name; write one such as DB_PASSWORD, with no $")
		}
	}
}

func (c workloadChecker) checkAfter(role *Role, at string) {
	if len(role.After) == 0 || !c.checkCount(at, len(role.After), maxRoles) {
		return
	}
	for i, name := range role.After {
		c.checkRoleName(itemPath(at, i), name)
	}
}

// checkRoleName returns the role of that name, or nil.
func (c workloadChecker) checkRoleName(at, name string) *Role {
	var roles []string
	for i, role := range c.spec.Roles {
		if role.Name == name {
			return &c.spec.Roles[i]
		}
		roles = append(roles, role.Name)
	}
	nearest, _ := text.Nearest(name, roles)
	c.add(at, "there is no role %s; did you mean %s?", quoted(name), quoted(nearest[0]))
	return nil
}

// checkManager makes sure that some node can run the scripts that do not run on the node itself.
func (c workloadChecker) checkManager(role *Role, at string) {
	invites := role.Setup.Invite.IsSet()
	if invites && !role.Setup.Others.IsSet() {
		c.add(at+".setup.invite", "nothing would use the invitation; add setup.others, or remove this key")
	}
	manager := role
	if role.ManagedBy != "" {
		manager = c.checkRoleName(at+".managedBy", role.ManagedBy)
	}
	switch {
	case manager == nil:
	case role.ManagedBy != "" && role.Traits().Quorum:
		c.add(at+".managedBy", "the members of a quorum run the scripts for one another; remove this key, or quorum")
	case manager.Count == 0 && role.Count > 0:
		c.add(at+".managedBy", "role %s has no nodes to run the scripts of this one; give it some, or scale this role to 0 first", quoted(manager.Name))
	case invites && manager == role && !role.Setup.First.IsSet():
		c.add(at+".setup.invite", "no node could invite the first one; add setup.first, or name another role in managedBy")
	case invites && !manager.Setup.IsSet():
		c.add(at+".managedBy", "only a node that is set up can invite, and role %s has no setup; give it setup.first", quoted(manager.Name))
	}
}

func (c workloadChecker) checkMembership(role *Role, at string) {
	leave, join, quorum := role.Hooks.Leave.IsSet(), role.Hooks.Join.IsSet(), role.Traits().Quorum
	switch {
	case !quorum && (join || (leave && role.ManagedBy == "")):
		c.add(at, "leave and join are for the members of a quorum; give the role quorum: true, or kind: master (with managedBy, it may have leave alone)")
	case quorum && leave != join && (join || !role.Setup.Invite.IsSet()):
		c.add(at, "leave and join come together, as a replacement needs both; add the other")
	}
}

func (c workloadChecker) checkPath(at, file string) {
	switch {
	case file == "":
		c.add(at, "is missing; give the file's whole path on the node, as in /etc/motd")
	case len(file) > maxPathLength || strings.ContainsFunc(file, unicode.IsControl):
		c.add(at, "must be one line of at most %d bytes", maxPathLength)
	case !path.IsAbs(file) || strings.HasSuffix(file, "/"):
		c.add(at, "%s is not a file's whole path; write one such as /etc/motd", quoted(file))
	case path.Clean(file) != file:
		c.add(at, "%s has ., .. or // in it; write %s", quoted(file), quoted(path.Clean(file)))
	case strings.Contains(file, "{{"):
		c.add(at, "a path is no template; write it out")
	case strings.HasPrefix(file+"/", agentsOwnFiles), strings.HasPrefix(file+"/", agentsConfig):
		c.add(at, "%s is among the agent's own files; choose another path", quoted(file))
	}
}

func (c workloadChecker) checkFiles(role *Role, at string) {
	if !c.checkCount(at, len(role.Files), maxEntries) {
		return
	}
	for i, file := range role.Files {
		at := itemPath(at, i)
		c.checkPath(at+".path", file.Path)
		for _, other := range role.Files[:i] {
			if other.Path == file.Path {
				c.add(at+".path", "%s is in the list already; keep one of the two", quoted(file.Path))
			} else if other.Path != "" && file.Path != "" && (within(file.Path, other.Path) || within(other.Path, file.Path)) {
				c.add(at+".path", "%s and %s cannot both be files, as one lies below the other", quoted(other.Path), quoted(file.Path))
			}
		}
		if file.count() != 1 {
			c.add(at, `%s; content: "" makes an empty file`, oneSource)
		}
		c.checkAccount(at+".owner", file.Owner)
		c.checkAccount(at+".group", file.Group)
		c.checkUnitNames(at+".restart", file.Restart)
		c.checkUnitNames(at+".reload", file.Reload)
		if slices.ContainsFunc(file.Reload, func(unit string) bool { return slices.Contains(file.Restart, unit) }) {
			c.add(at+".reload", "restart names the same unit; keep it in one of the two")
		}
	}
}

// within reports whether a path is a directory, or lies below it.
func within(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

var accountName = newNameRule(`([A-Za-z_][\w.-]*|\d{1,9})`, 32)

func (c workloadChecker) checkAccount(at, name string) {
	if name != "" && !accountName.allows(name) {
		c.add(at, "%s is not an account; write one name, such as www-data, or a number", quoted(name))
	}
}

func (c workloadChecker) checkUnitName(at, name string) {
	if !systemdUnit.allows(name) {
		c.add(at, "%s is not a unit's name; write it with its type, as in db.service", quoted(name))
	}
}

func (c workloadChecker) checkUnitNames(at string, names []string) {
	if c.checkCount(at, len(names), maxEntries) {
		for i, name := range names {
			c.checkUnitName(itemPath(at, i), name)
		}
	}
}

func (c workloadChecker) checkUnits(units []Unit, at string) {
	if !c.checkCount(at, len(units), maxEntries) {
		return
	}
	for i, unit := range units {
		at := itemPath(at, i)
		c.checkUnitName(at+".name", unit.Name)
		if slices.ContainsFunc(units[:i], func(other Unit) bool { return other.Name == unit.Name }) {
			c.add(at+".name", "%s is in the list already; keep one of the two", quoted(unit.Name))
		}
		if unit.count() > 1 {
			c.add(at, "%s, or none for a unit that a package has", oneSource)
		}
	}
}

// checkHealth lets the timings stand alone, as those under defaults do in a role that has no probe.
func (c workloadChecker) checkHealth(role *Role, at string) {
	health := role.Health
	switch {
	case countSet(health.HTTP != "", health.TCP != "", health.Command != "") > 1:
		c.add(at, `give one of http, tcp and command (http: "" undoes a default)`)
	case strings.ContainsRune(health.Command, 0):
		c.add(at+".command", "holds a NUL byte; remove it")
	case health.Interval > 0 && health.Interval < leastInterval:
		c.add(at+".interval", "must be at least %s", time.Duration(leastInterval))
	case health.Failures < 0 || health.Failures > maxFailures:
		c.add(at+".failures", "must be from 1 to %d", maxFailures)
	case !health.Repair || !health.IsSet():
	case role.Traits().Quorum && !c.spec.Repair.Masters:
		c.add(at+".repair", "repair is off for the members of a quorum; set repair.masters too")
	case !role.Traits().Quorum && !c.spec.Repair.Enabled:
		c.add(at+".repair", "repair is off; set repair.enabled too")
	}
}
