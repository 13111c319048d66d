package specfile

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/osnetconfig"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/yamldoc"
)

const maxStepFile = 1 << 20

// checkSteps checks the files that a role's steps name. No message quotes a script or a key.
func (c *checker) checkSteps(path string, role *cluster.Role) {
	cluster.Each(role, path, func(path string, hook setting.Hook) { c.checkText(path+".file", hook.File, checkScript) })
	c.checkText(path+".networkConfig.file", role.NetworkConfig.File, checkScript)
	c.checkText(path+".networkConfig.osNetConfig", role.NetworkConfig.OSNetConfig, func(data []byte) error {
		variables := sampleVariables(&c.Spec, role)
		if variables == nil {
			return nil
		}
		filled, err := osnetconfig.Fill(data, variables)
		if err == nil {
			err = checkOSNetConfig(filled)
		}
		if err != nil {
			return fmt.Errorf("for role %s: %w", role.Name, err)
		}
		return nil
	})
	for i, file := range role.TLS.CAFiles {
		c.checkText(fmt.Sprintf("%s.tls.caFiles[%d]", path, i), file, checkCertificates)
	}
	chain := c.checkText(path+".tls.certificateFile", role.TLS.CertificateFile, checkCertificates)
	c.checkText(path+".tls.keyFile", role.TLS.KeyFile, func(key []byte) error { return checkKey(key, chain) })
}

// checkText returns a file as the node will read it, or nil when it is missing or fails the check.
func (c *checker) checkText(path string, name setting.File, check func([]byte) error) []byte {
	data, ok := c.Files[name]
	if !ok || name == "" {
		return nil
	}
	data, err := text.Saved(data)
	switch {
	case err != nil:
	case len(data) > maxStepFile:
		err = errors.New("it is larger than 1 MiB, the limit for a step's file; make it smaller")
	case len(bytes.TrimSpace(data)) == 0:
		err = errors.New("it is empty; fill it in, or remove this key")
	default:
		err = check(data)
	}
	if err != nil {
		c.add(path, "cannot use %s: %v", name, err)
		return nil
	}
	return data
}

func checkScript(data []byte) error {
	if bytes.HasPrefix(data, []byte("heat_template_version")) || bytes.Contains(data, []byte("\nheat_template_version:")) {
		return errors.New("it is a Heat template; give the script that it holds")
	}
	if !bytes.HasPrefix(data, []byte("#!")) && bytes.HasPrefix(bytes.TrimSpace(data), []byte("#!")) {
		return errors.New(`there is blank space before its "#!", so that line would be ignored; remove the space`)
	}
	return nil
}

func checkKey(key, chain []byte) error {
	switch {
	case bytes.Contains(key, []byte("BEGIN ENCRYPTED")) || bytes.Contains(key, []byte("Proc-Type: 4,ENCRYPTED")):
		return errors.New("the key has a passphrase; remove that with openssl pkey")
	case !bytes.Contains(key, []byte("PRIVATE KEY-----")):
		return errors.New("it holds no PEM private key; name the key's file (openssl pkey -inform der converts a binary one)")
	case chain == nil:
		return nil
	}
	if _, err := tls.X509KeyPair(chain, key); err != nil {
		return fmt.Errorf("it is not the key of the first certificate in certificateFile (%w); name the right key, and put the service's certificate first", err)
	}
	return nil
}

// sampleVariables returns those of a node that the role could have, or nil when its networks have mistakes.
func sampleVariables(spec *cluster.Spec, role *cluster.Role) []string {
	a := wire.Assignment{Cluster: spec.Name, Role: role.Name, Domain: spec.Domain}
	d := wire.Directory{Addresses: map[string]netip.Addr{}}
	for i, network := range spec.Networks {
		if !network.CIDR.IsValid() {
			return nil
		}
		d.Addresses[network.Name] = network.CIDR.Addr()
		given := wire.Network{Name: network.Name, CIDR: network.CIDR, Isolation: network.Isolation}
		if i == 0 || slices.Contains(role.Networks, network.Name) {
			a.Networks = append(a.Networks, given)
		} else {
			a.OtherNetworks = append(a.OtherNetworks, given)
		}
	}
	if len(a.Networks) == 0 {
		return nil
	}
	return a.Variables("node", &d)
}

// checkOSNetConfig looks at the top of the file. What lies below is for os-net-config to judge.
func checkOSNetConfig(file []byte) error {
	root, problems := yamldoc.Read(file)
	for _, p := range problems {
		if root == nil || !strings.ContainsAny(p.Path, ".[") {
			return fmt.Errorf("line %d: %s", max(p.Line, 1), p.Message)
		}
	}
	if root != nil {
		if list := root.Entry("network_config"); list != nil && list.Kind == yaml.SequenceNode {
			return nil
		}
	}
	return errors.New("it has no network_config list at the top; give os-net-config's own file, not a Heat template")
}
