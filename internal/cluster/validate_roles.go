package cluster

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/muster/muster/internal/setting"
)

var (
	loginName     = newNameRule(`[a-z_][a-z0-9_.-]*`, 32)
	containerName = newNameRule(`[A-Za-z0-9][\w.-]+`, 128)
	nodeGroupName = newNameRule(`[A-Za-z0-9][\w.-]*`, 253)
	systemdUnit   = newNameRule(`[\w:.\\-]+(@[\w:.\\-]*)?\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)`, 255)

	ignorableSections = []string{"disks", "raid", "luks", "filesystems", "kernelArguments"}
)

func (s *Spec) checkRoles(p *problems) {
	s.checkRoleNames(p)
	for i := range s.Roles {
		role, path := &s.Roles[i], itemPath("roles", i)
		s.checkKind(role, path, p)
		s.checkRoleKeys(role, path, p)
		s.checkRoleServices(role, path, p)
		role.checkLogin(path, p)
		role.AgentFrom.check(path+".agentFrom", p)
		role.Ignition.check(path+".ignition", p)
	}
}

func (s *Spec) checkKind(role *Role, path string, p *problems) {
	bootstrap := s.BootstrapRole()
	switch role.Kind {
	case setting.Bootstrap:
		if role != bootstrap {
			p.add(path+".kind", "role %s is already the bootstrap role; a cluster has at most one", quoted(bootstrap.Name))
		}
		return
	case setting.Master, setting.Worker:
		ownSource := role.Ignition.File != "" || role.Ignition.URL != ""
		if role.Count > 0 && !ownSource && bootstrap != nil && bootstrap.Serve != (Serve{}) && bootstrap.Serve.Files()[role.Kind] == "" {
			p.add(path, "role %s would have no Ignition config; add serve.%s to role %s, or give this role ignition.file or ignition.url", quoted(role.Name), role.Kind, quoted(bootstrap.Name))
		}
	case "":
	default:
		p.add(path+".kind", "%s is not a kind; write bootstrap, master or worker, or leave it out for a plain server", quoted(role.Kind))
		return
	}
	if role.Serve != (Serve{}) {
		p.add(path+".serve", "only a role of kind bootstrap serves configs; move this key there")
	}
}

// Files returns the configs by the kind of node that asks for each. One that is not served is "".
func (s Serve) Files() map[setting.Kind]setting.File {
	return map[setting.Kind]setting.File{setting.Master: s.Master, setting.Worker: s.Worker}
}

func (s *Spec) checkRoleKeys(role *Role, path string, p *problems) {
	for i, index := range role.SkipIndexes {
		if index < 0 {
			p.add(itemPath(path+".skipIndexes", i), "must be 0 or more")
		}
	}
	if mistake := formatMistake(role.HostnameFormat); mistake != "" {
		p.add(path+".hostnameFormat", "%s", mistake)
	}
	for i, name := range role.Networks {
		s.checkNetworkName(itemPath(path+".networks", i), name, p)
	}
	if role.NodeGroup != "" && !nodeGroupName.allows(role.NodeGroup) {
		p.add(path+".nodeGroup", "%s is not a node group's name; write one such as node-config-compute", quoted(role.NodeGroup))
	}
	if role.Image == "" && s.Provider.Name() == "docker" {
		p.add(path+".image", "is missing; with docker, name an image that boots systemd and cloud-init, here or under defaults")
	} else if len(role.Image) > 255 || strings.ContainsFunc(role.Image, unicode.IsControl) {
		p.add(path+".image", "must be one line of at most 255 bytes")
	}
	for i, name := range role.Containers {
		if !containerName.allows(name) {
			p.add(itemPath(path+".containers", i), "%s is not a container's name; write one such as origin-node", quoted(name))
		}
	}
	for i, port := range role.Ports {
		if err := new(setting.Port).UnmarshalText([]byte(port.String())); err != nil {
			p.add(itemPath(path+".ports", i), "%v", err)
		}
	}
	checkTextMap(path+".metadata", role.Metadata, p)
}

func (r *Role) checkLogin(path string, p *problems) {
	if r.SSHUser != "" && !loginName.allows(r.SSHUser) {
		p.add(path+".sshUser", "%s is not a user's name; use up to 32 lower-case letters, digits, dots, hyphens and underscores, starting with a letter", quoted(r.SSHUser))
	}
	if r.SSHUser == "" && len(r.SSHKeys) > 0 {
		p.add(path+".sshKeys", "there is no user to give these keys to; set sshUser")
	}
	for i, key := range r.SSHKeys {
		// The text is never shown, in case it is a private key.
		if strings.Contains(key, "PRIVATE KEY") {
			p.add(itemPath(path+".sshKeys", i), "this is a private key; remove it, and give the line in its .pub file")
		} else if !isPublicKey(key) {
			p.add(itemPath(path+".sshKeys", i), `this is not a whole SSH public key; give the one line that is in a .pub file, as in "ssh-ed25519 AAAA... comment"`)
		}
	}
}

// isPublicKey accepts one line that starts with a plain key: it has no options, and is no certificate.
func isPublicKey(line string) bool {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	_, isCertificate := key.(*ssh.Certificate)
	return err == nil && !isCertificate && strings.HasPrefix(line, key.Type()+" ") && !strings.ContainsFunc(line, unicode.IsControl)
}

func (ig *Ignition) check(path string, p *problems) {
	// The URL is never shown, as it may hold a password or a token.
	u, err := url.Parse(ig.URL)
	switch {
	case ig.URL == "" && ig.CAFile != "":
		p.add(path+".caFile", "applies only to ignition.url; set that, or use endpoint.caFile for the bootstrap node's server")
	case ig.URL == "" && ig.InsecureSkipVerify:
		p.add(path+".insecureSkipVerify", "applies only to ignition.url; set that, or use endpoint.insecureSkipVerify for the bootstrap node's server")
	case ig.URL == "":
	case ig.File != "":
		p.add(path+".url", `ignition.file is set too; keep one of the two (file: "" undoes a default)`)
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.ContainsFunc(ig.URL, unicode.IsSpace):
		p.add(path+".url", "is not an http or https URL; write one such as https://configs.example.test/worker.ign, or use ignition.file")
	case ig.CAFile != "" && ig.InsecureSkipVerify:
		p.add(path+".insecureSkipVerify", bothTrusts)
	}
	for i, section := range ig.Ignore {
		if !slices.Contains(ignorableSections, section) {
			p.add(itemPath(path+".ignore", i), "%s cannot be ignored; choose from %s", quoted(section), strings.Join(ignorableSections, ", "))
		}
	}
	for i, unit := range ig.ExcludeUnits {
		if !systemdUnit.allows(unit) {
			p.add(itemPath(path+".excludeUnits", i), "%s is not a unit's name; write it with its type, as in kubelet.service", quoted(unit))
		}
	}
	checkDrift(ig.Drift, path+".drift", p)
	if ig.Timeout < 0 {
		p.add(path+".timeout", "must be more than 0")
	}
}

func checkDrift(d setting.Drift, path string, p *problems) {
	if d != "" && d != setting.ReportDrift && d != setting.RestoreDrift && d != setting.IgnoreDrift {
		p.add(path, "%s is not a way to treat drift; write report, restore or ignore", quoted(d))
	}
}
