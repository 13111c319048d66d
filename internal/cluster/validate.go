package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/internal/setting"
)

var providerNames = []string{"openstack", "docker", "process", "none"}

// checker is what the checks of each part of the file start from: the spec, and the mistakes found so far.
type checker struct {
	spec *Spec
	*problems
}

// check fills in the defaults, and then looks for mistakes.
func check(s *Spec) *problems {
	s.fillDefaults()
	c := checker{s, new(problems)}
	sound := c.checkSize()
	c.checkIdentity()
	c.checkProvider()
	c.checkCoordinator()
	c.checkTextMap("metadata", s.Metadata)
	if len(s.Networks) > maxNetworks || len(s.Roles) > maxRoles {
		return c.problems
	}
	c.checkValues()
	networkChecker(c).check()
	nameChecker(c).checkRoleNames()
	roleChecker(c).check()
	openShiftChecker(c).check()
	tripleOChecker(c).check()
	ansibleChecker(c).check()
	workloadChecker(c).check()
	if sound {
		nameChecker(c).checkNodeNames()
		nameChecker(c).checkAdoption()
		addressChecker(c).check()
		cloudChecker(c).check()
		prepareChecker(c).check()
		sharedChecker(c).check()
	}
	return c.problems
}

// checkValues applies the rules that go with a type, whichever key has it.
func (c checker) checkValues() {
	Each(c.spec, "", c.checkHook)
	Each(c.spec, "", func(path string, d setting.Duration) {
		if d < 0 {
			c.add(path, "must be more than 0")
		}
	})
	leftOut := map[string]bool{}
	Each(c.spec, "", func(path string, o Opening) { leftOut[path+".port"] = o.Port == setting.Port{} })
	Each(c.spec, "", func(path string, port setting.Port) {
		if err := new(setting.Port).UnmarshalText([]byte(port.String())); err != nil && !leftOut[path] {
			c.add(path, "%v", err)
		}
	})
}

// checkHook lets a timeout stand alone, as one under defaults does in a role that has no such hook.
func (p *problems) checkHook(at string, h setting.Hook) {
	if h.Command != "" && h.File != "" {
		p.add(at+".file", `command is set too; keep one of the two (command: "" or file: "" undoes a default)`)
	}
	if strings.ContainsRune(h.Command, 0) {
		p.add(at+".command", "holds a NUL byte; remove it")
	}
}

// checkSize reports whether Nodes and Primary are safe to call.
func (c checker) checkSize() bool {
	// Other checks report an overlong name. Here it matters because every node's name repeats it.
	sound := len(c.spec.Name) <= maxNameText
	refuse := func(path, format string, args ...any) {
		c.add(path, format, args...)
		sound = false
	}
	if len(c.spec.Networks) == 0 {
		refuse("networks", "a cluster needs a network; add one, as in [{name: ctlplane, cidr: 10.0.0.0/24}]")
	} else if len(c.spec.Networks) > maxNetworks {
		refuse("networks", "there are %d networks; the limit is %d, so remove some", len(c.spec.Networks), maxNetworks)
	}
	if len(c.spec.Roles) == 0 {
		c.add("roles", "a cluster needs a role; add one, as in [{name: worker, kind: worker, count: 1}]")
	} else if len(c.spec.Roles) > maxRoles {
		refuse("roles", "there are %d roles; the limit is %d, so join some", len(c.spec.Roles), maxRoles)
	}
	if len(c.spec.HostnameMap) > maxNodes {
		refuse("hostnameMap", "there are %d entries; the limit is %d, so remove those that name no node", len(c.spec.HostnameMap), maxNodes)
	}
	total := 0
	for i, role := range c.spec.Roles {
		sound = sound && max(len(role.Name), len(role.HostnameFormat)) <= maxNameText
		path := itemPath("roles", i) + ".count"
		switch {
		case role.Count < 0:
			c.add(path, "must be 0 or more")
		case role.Count > maxNodes-total:
			refuse(path, "this takes the cluster past %d nodes, the limit; lower the count", maxNodes)
		default:
			total += role.Count
		}
	}
	return sound
}

var environmentName = newNameRule(`[A-Za-z0-9][\w.-]*`, 63)

// maxDomain leaves room for a host and a network label within DNS's 253 characters.
const maxDomain = 150

func (c checker) checkIdentity() {
	if c.spec.APIVersion == "" {
		c.add("apiVersion", `is missing; start the file with "apiVersion: %s"`, APIVersion)
	} else if c.spec.APIVersion != APIVersion {
		c.add("apiVersion", "this muster cannot read %s; write %s, or upgrade muster", quoted(c.spec.APIVersion), APIVersion)
	}
	if c.spec.Name == "" {
		c.add("name", "is missing; give the cluster a name, such as demo")
	} else if !dnsLabel.allows(c.spec.Name) {
		c.add("name", "%s cannot be part of a host name; %s", quoted(c.spec.Name), labelRule)
	}
	if c.spec.Environment != "" && !environmentName.allows(c.spec.Environment) {
		c.add("environment", "cannot use %s; use up to 63 letters, digits, dots, hyphens and underscores", quoted(c.spec.Environment))
	}
	if !isHostName(c.spec.Domain, maxDomain) {
		c.add("domain", "%s is not a domain; write one in lower case, such as example.test, of up to %d characters and with no final dot", quoted(c.spec.Domain), maxDomain)
	}
}

func (c checker) checkProvider() {
	var set []string
	for i, isSet := range []bool{c.spec.Provider.OpenStack != nil, c.spec.Provider.Docker != nil, c.spec.Provider.Process != nil, c.spec.Provider.None != nil} {
		if isSet {
			set = append(set, providerNames[i])
		}
	}
	if len(set) == 0 {
		c.add("provider", "is empty; write one of openstack: {}, docker: {}, process: {} and none: {} under provider")
	} else if len(set) > 1 {
		c.add("provider", "%s are set; keep one", strings.Join(set, " and "))
	}
	if c.spec.Provider.Docker != nil {
		c.checkTextMap("provider.docker.labels", c.spec.Provider.Docker.Labels)
	}
	if c.spec.Parallelism < 1 || c.spec.Parallelism > 256 {
		c.add("parallelism", "must be from 1 to 256")
	}
}

func (c checker) checkCoordinator() {
	keys := c.spec.Coordinator
	switch err := CheckCoordinatorAddress(keys.Address); {
	case keys.Address == "" && (c.spec.Provider.OpenStack != nil || c.spec.Provider.None != nil):
		c.add("coordinator.address", "is missing; with %s, give the host or host:port at which servers reach this machine", c.spec.Provider.Name())
	case keys.Address == "":
	case err != nil:
		c.add("coordinator.address", "%v", err)
	}
	c.checkStandbys()
	if _, _, err := splitCoordinator(keys.Listen); err != nil {
		c.add("coordinator.listen", "cannot use %s: %v", quoted(keys.Listen), err)
	}
	// The issuing CA is renewed a year before its end.
	if lifetime := time.Duration(keys.CertificateLifetime); lifetime >= 0 && lifetime < 10*time.Second || lifetime > 365*24*time.Hour {
		c.add("coordinator.certificateLifetime", "must be from 10s to 8760h")
	}
}

func (c checker) checkStandbys() {
	const most = 8
	keys := c.spec.Coordinator
	if len(keys.Standbys) > most {
		c.add("coordinator.standbys", "has %d addresses, and the limit is %d", len(keys.Standbys), most)
		return
	}
	listed := []string{withPort(keys.Address)}
	for i, address := range keys.Standbys {
		path := fmt.Sprintf("coordinator.standbys[%d]", i)
		if err := CheckCoordinatorAddress(address); err != nil {
			c.add(path, "%v", err)
		} else if slices.Contains(listed, withPort(address)) {
			c.add(path, "%s is listed already; give each coordinator an address of its own", quoted(address))
		}
		listed = append(listed, withPort(address))
	}
}

// isLine reports whether text is one line of at most 255 bytes.
func isLine(text string) bool {
	return len(text) <= 255 && !strings.ContainsFunc(text, unicode.IsControl)
}

const bothTrusts = "this turns off the check that caFile is for; keep one of the two"

func (p *problems) checkTextMap(path string, m map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if key == "" || !isLine(key) {
			p.add(keyPath(path, key), "a key must be one line of 1 to 255 bytes")
		} else if !isLine(m[key]) {
			p.add(keyPath(path, key), "a value must be one line of at most 255 bytes")
		}
	}
}
