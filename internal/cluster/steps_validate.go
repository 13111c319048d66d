package cluster

import (
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

var tlsPathWord = word{"a file's whole path", setting.DefaultTLSPath, text.NewPattern(`^(/[\w.-]+){2,}$`)}

func (s *Spec) checkSteps(p *problems) {
	checkHieraKeys("extraConfig", s.ExtraConfig, p)
	for i := range s.Roles {
		role, at := &s.Roles[i], itemPath("roles", i)
		checkHook(role.PreNetwork, at+".preNetwork", p)
		checkNetworkConfig(role.NetworkConfig, at+".networkConfig", p)
		checkHook(role.UpgradeInit, at+".upgradeInit", p)
		checkTLS(role.TLS, at+".tls", p)
		checkHieraKeys(at+".extraConfig", role.ExtraConfig, p)
		checkHook(role.PreConfig, at+".preConfig", p)
		checkHook(role.ConfigCommand, at+".configCommand", p)
	}
}

// checkHook lets a timeout stand alone, as one under defaults does in a role that has no such hook.
func checkHook(h setting.Hook, at string, p *problems) {
	if h.Command != "" && h.File != "" {
		p.add(at+".file", `command is set too; keep one of the two (command: "" or file: "" undoes a default)`)
	}
	if strings.ContainsRune(h.Command, 0) {
		p.add(at+".command", "holds a NUL byte; remove it")
	}
	if h.Timeout < 0 {
		p.add(at+".timeout", "must be more than 0")
	}
}

func checkNetworkConfig(n setting.NetworkConfig, at string, p *problems) {
	checkHook(n.Hook, at, p)
	if n.OSNetConfig != "" && n.IsSet() {
		p.add(at+".osNetConfig", `a script is set too; keep one of the two ("" undoes a default)`)
	}
	if n.Settle < 0 {
		p.add(at+".settle", "must be more than 0")
	}
}

func checkTLS(t setting.TLS, at string, p *problems) {
	switch {
	case t.CertificateFile != "" && t.KeyFile == "":
		p.add(at+".keyFile", "is missing; name the file that holds the certificate's private key")
	case t.CertificateFile == "" && t.KeyFile != "":
		p.add(at+".certificateFile", "is missing; name the file that holds the key's certificate")
	}
	if t.Path != "" && path.Clean(t.Path) != t.Path {
		p.add(at+".path", "%s is not a plain path; write %s", quoted(t.Path), path.Clean(t.Path))
	} else if t.Path != "" {
		tlsPathWord.check(at+".path", t.Path, p)
	}
	for i, file := range t.CAFiles {
		if file == "" {
			p.add(itemPath(at+".caFiles", i), "is empty; name a file, or remove the entry")
		}
	}
}

func checkHieraKeys(at string, data map[string]setting.Data, p *problems) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if key == "" || len(key) > 255 || strings.ContainsFunc(key, unicode.IsControl) {
			p.add(keyPath(at, key), "a key must be one line of 1 to 255 bytes")
		}
	}
}
