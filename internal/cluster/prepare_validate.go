package cluster

import (
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// word is a kind of value that goes into a node's files or a program's arguments, and so has no room for syntax.
type word struct {
	what, example string
	pattern       text.Pattern
}

var (
	// To apt, a name that ends in a hyphen means "remove".
	packageWord    = word{"a package's name", "origin-node", text.NewPattern(`^[A-Za-z0-9@]([\w.+:~^=*/-]*[\w+*~])?$`)}
	releaseWord    = word{"a release", "9", text.NewPattern(`^\w[\w.-]*$`)}
	repoWord       = word{"a repository's name", "origin", text.NewPattern(`^\w[\w.-]*$`)}
	suiteWord      = word{"a suite", "bookworm", text.NewPattern(`^[\w./][\w./+~-]*$`)}
	componentWord  = word{"a component", "main", suiteWord.pattern}
	mountWord      = word{"a mount option", "prjquota", text.NewPattern(`^\w[\w.:=/+-]*$`)}
	moduleWord     = word{"a module's name", "br_netfilter", text.NewPattern(`^\w[\w-]*$`)}
	sysctlWord     = word{"a sysctl's name", "vm.max_map_count", text.NewPattern(`^[a-z]\w*(\.[\w-]+)+$`)}
	sysctlValue    = word{"a sysctl's value", "262144", text.NewPattern(`^[!-~]([ -~]*[!-~])?$`)}
	booleanWord    = word{"an SELinux boolean", "virt_use_nfs", text.NewPattern(`^\w+$`)}
	interfaceWord  = word{"an interface's name", "tun0", text.NewPattern(`^\w[\w.-]{0,14}$`)}
	storageWord    = word{"a directory's whole path", "/var/lib/docker", text.NewPattern(`^(/[\w.-]+)+$`)}
	repoURLPattern = text.NewPattern(`^[\w:/.~%+$=&?\[\]-]+$`)
	accessKeyID    = text.NewPattern(`^\w+$`)

	systemDirs = []string{"/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr", "/var/lib/muster-agent"}
)

// maxWord leaves room for a prefix and a suffix in a file's name.
const maxWord = 200

func (w word) check(at, value string, p *problems) {
	if len(value) > maxWord {
		p.add(at, "is longer than %d bytes; shorten it", maxWord)
	} else if !w.pattern.MatchString(value) {
		p.add(at, "%s is not %s; write one such as %s", quoted(value), w.what, w.example)
	}
}

func (w word) checkEach(at string, values []string, p *problems) {
	for i, value := range values {
		w.check(itemPath(at, i), value, p)
	}
}

func validatePrepare(s *Spec, role *Role, at string, p *problems) {
	if role.StepTimeout < 0 {
		p.add(at+".stepTimeout", "must be more than 0")
	}
	checkPackageManager(role.PackageManager, at+".packageManager", p)
	for i, repo := range role.Repos {
		checkRepo(repo, itemPath(at+".repos", i), p)
		if slices.ContainsFunc(role.Repos[:i], func(earlier setting.Repo) bool { return earlier.Name == repo.Name }) {
			p.add(itemPath(at+".repos", i)+".name", "another repository is named %s; give each its own name", quoted(repo.Name))
		}
	}
	packageWord.checkEach(at+".packages", role.Packages, p)
	packageWord.checkEach(at+".nodePackages", role.NodePackages, p)
	checkStorage(role.Storage, at+".storage", p)
	if role.Storage.Path != "" && s.Provider.OpenStack != nil && role.Volume.Size == 0 {
		p.add(at+".storage", `role %s has no volume to mount; set volume.size, or remove this key (storage: "" undoes a default)`, quoted(role.Name))
	}
	checkKernel(role.Kernel, at+".kernel", p)
	checkRuntime(role.Runtime, at+".runtime", p)
	checkAWS(role.AWS, at+".aws", p)
	interfaceWord.checkEach(at+".firewall.trustedInterfaces", role.Firewall.TrustedInterfaces, p)
	if role.Firewall.Skip && role.Firewall.Block {
		p.add(at+".firewall.skip", "firewall.block is set too; keep one of the two")
	}
}

func checkPackageManager(m setting.PackageManager, at string, p *problems) {
	if !slices.Contains([]string{"", "dnf", "yum", "apt"}, m.Name) {
		p.add(at+".name", "%s is not a package manager; write dnf, yum or apt, or leave it out for the image's own", quoted(m.Name))
	}
	if m.Releasever != "" {
		releaseWord.check(at+".releasever", m.Releasever, p)
	}
}

func checkRepo(r setting.Repo, at string, p *problems) {
	repoWord.check(at+".name", r.Name, p)
	// The URL is never shown, as it may hold a password.
	u, err := url.Parse(r.URL)
	switch {
	case err == nil && u.User != nil:
		p.add(at+".url", "holds a user or a password, which would be stored in the spec and readable on the node; remove it")
	case err != nil || len(r.URL) > 10*maxWord || !repoURLPattern.MatchString(r.URL) ||
		(u.Scheme != "file" || u.Path == "") && (u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == ""):
		p.add(at+".url", "is not an http, https or file URL; write one such as https://mirror.example.test/origin, with any space or comma percent-encoded")
	case r.CAFile != "" && u.Scheme != "https":
		p.add(at+".caFile", "applies only to an https URL; remove it, or change the URL")
	}
	if r.GPGKey != "" && r.InsecureSkipSignatures {
		p.add(at+".insecureSkipSignatures", "gpgKey is set too; keep one of the two")
	}
	if r.Suite != "" {
		suiteWord.check(at+".suite", r.Suite, p)
	}
	componentWord.checkEach(at+".components", r.Components, p)
	if len(r.Components) > 0 && (r.Suite == "" || strings.HasSuffix(r.Suite, "/")) {
		p.add(at+".components", "a flat repository has no components; remove them, or set a suite such as bookworm")
	}
}

func checkStorage(s setting.Storage, at string, p *problems) {
	within := func(a, b string) bool { return strings.HasPrefix(a+"/", b+"/") }
	switch {
	case s.Path == "":
		if s.Filesystem != "" || len(s.Options) > 0 || s.MountOver || s.QuickScan {
			p.add(at+".path", "is missing; say where the volume is mounted, as in /var/lib/docker")
		}
		return
	case len(s.Path) > maxWord || !storageWord.pattern.MatchString(s.Path):
		storageWord.check(at+".path", s.Path, p)
	case path.Clean(s.Path) != s.Path:
		p.add(at+".path", "%s has . or .. in it; write %s", quoted(s.Path), path.Clean(s.Path))
	case slices.ContainsFunc(systemDirs, func(dir string) bool { return within(s.Path, dir) || within(dir, s.Path) }):
		p.add(at+".path", "a mount at %s would hide the system's own files; choose a directory such as /var/lib/docker", s.Path)
	}
	if s.Filesystem != "xfs" && s.Filesystem != "ext4" {
		p.add(at+".filesystem", "muster cannot make %s; write xfs or ext4", quoted(s.Filesystem))
	}
	mountWord.checkEach(at+".options", s.Options, p)
}

func checkKernel(k setting.Kernel, at string, p *problems) {
	moduleWord.checkEach(at+".modules", k.Modules, p)
	for _, name := range slices.Sorted(maps.Keys(k.Sysctls)) {
		sysctlWord.check(keyPath(at+".sysctls", name), name, p)
		sysctlValue.check(keyPath(at+".sysctls", name), k.Sysctls[name], p)
	}
	for _, name := range slices.Sorted(maps.Keys(k.SELinuxBooleans)) {
		booleanWord.check(keyPath(at+".selinuxBooleans", name), name, p)
	}
}

func checkRuntime(r setting.Runtime, at string, p *problems) {
	switch {
	case r.Name == "" && (len(r.Packages) > 0 || r.ConfigFile != ""):
		p.add(at+".name", "is missing; write docker or crio")
	case r.Name != "" && r.Name != setting.RuntimeDocker && r.Name != setting.RuntimeCRIO:
		p.add(at+".name", "%s is not a container runtime; write docker or crio", quoted(r.Name))
	}
	packageWord.checkEach(at+".packages", r.Packages, p)
}

func checkAWS(a setting.AWS, at string, p *problems) {
	if a == (setting.AWS{}) {
		return
	}
	// The value is never shown, in case it is the secret.
	if len(a.AccessKeyID) > maxWord || !accessKeyID.MatchString(a.AccessKeyID) {
		p.add(at+".accessKeyID", "is missing or is not an access key's id; write the part that begins with AKIA")
	}
	if a.SecretAccessKeyFile == "" {
		p.add(at+".secretAccessKeyFile", "is missing; name a file that holds the secret and nothing else")
	}
}
