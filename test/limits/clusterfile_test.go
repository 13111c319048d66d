package limits

import (
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

const head = `apiVersion: muster/v1
name: demo
provider: {docker: {}}
networks: [{name: ctlplane, cidr: 10.213.0.0/16}]
defaults: {image: node}
`

func oneRole(keys string) string { return head + "roles: [{name: a, count: 1, " + keys + "}]\n" }

func (d dir) validate(file string) harness.Result {
	return d.run(harness.Muster, "validate", "-f", d.write("cluster.yaml", file))
}

func TestClusterFile(t *testing.T) {
	for name, test := range map[string]struct{ file, says string }{
		"aliases":            {aliasBomb(), "grows past 16 MiB once its aliases are written out; repeat less"},
		"an alias in itself": {"a: &a [*a]", "nested more than 32 deep"},
		"nesting":            {strings.Repeat("[", 100_000), "exceeded max depth"},
		"tiny values":        {"a: {" + filled(4*mib, "a,") + "}", "more than 500000 values"},
		"tiny and cut short": {"#\t“ ```\u00a0: %\na: {" + filled(4*mib, "a,"), "more than 500000 values"},
		"repeated keys":      {strings.Repeat("a: b\n", 100_000), "more mistakes"},
		"unknown keys":       {head + numbered(20_000, "k%d: b\n"), "more mistakes"},
		"nodes":              {head + "roles: [{name: a, count: 2000000000}]", "past 10000 nodes, the limit; lower the count"},
		"adopted nodes":      {oneRole("adopted: [" + numbered(10_000, "n%d,") + "]"), "past 10000 nodes, the limit; "},
		"roles":              {head + "roles: [" + numbered(257, "{name: r%d, count: 0},") + "]", "257 roles; the limit is 256, so "},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDir(t)
			d.refused(d.validate(test.file), "cluster.yaml", test.says)
		})
	}
	t.Run("endless", func(t *testing.T) {
		d := newDir(t)
		d.refused(d.run(harness.Muster, "validate", "-f", "/dev/zero"), "larger than 4 MiB, the limit; check that it is the right file")
	})
	t.Run("the largest fleet", func(t *testing.T) {
		d := newDir(t)
		d.accepted(d.validate(head + "roles: [{name: a, count: 10000}]\nhostnameMap:\n" + numbered(10_000, "  demo-a-%d: host-%[1]d\n")))
	})
}

func TestFilesThatItNames(t *testing.T) {
	const ignition, userData, nics = "ignition: {file: f}", "userData: [f]", "networkConfig: {osNetConfig: f}"
	script := "#!/bin/sh\n" + filled(3*mib, "#")
	for name, test := range map[string]struct{ keys, file, says string }{
		"a config of tiny values":  {ignition, tinyValues(), "more than 100000 JSON values"},
		"a script":                 {"preConfig: {file: f}", script, "larger than 1 MiB, the limit for a step's file; make it smaller"},
		"packed user-data":         {userData, zeros(2 * memoryCap), "more than 4 MiB unpacked, the limit; "},
		"user-data of tiny values": {userData, "#cloud-config\na: [" + filled(32*mib, "a,") + "]", "more than 4 MiB unpacked, the limit; "},
		"fewer tiny values":        {userData, "#cloud-config\na: {" + filled(4*mib, "a,") + "}", "more than 500000 values"},
		"user-data named often":    {"userData: [" + strings.Repeat("f,", 1000) + "]", script, "more than 4 MiB unpacked, the limit; "},
		"aliases in user-data":     {userData, "#cloud-config\n" + aliasBomb(), "expand to more than 4 MiB"},
		"aliases in NICs":          {nics, aliasBomb(), "grows past 16 MiB"},
		"repeated keys in NICs":    {nics, strings.Repeat("a: b\n", 100_000), "duplicate key"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDir(t)
			d.write("f", test.file)
			d.refused(d.validate(oneRole(test.keys)), "cluster.yaml:6:", test.says)
		})
	}
	t.Run("vast", func(t *testing.T) {
		d := newDir(t)
		d.refused(d.validate(oneRole("userData: ["+strings.Repeat(d.vast("f")+",", 100)+"]")), "larger than 32 MiB, the limit for one file; make it smaller")
	})
	t.Run("endless", func(t *testing.T) {
		d := newDir(t)
		d.refused(d.validate(oneRole("ignition: {file: /dev/zero}")), "name a regular file")
	})
	t.Run("together", func(t *testing.T) {
		d := newDir(t)
		d.write("f", filled(32*mib, "#"))
		var names []string
		for i := range 64 {
			names = append(names, strings.Repeat("./", i)+"f")
		}
		d.refused(d.validate(oneRole("userData: ["+strings.Join(names, ",")+"]")), "more than 64 MiB, the limit for one cluster; make them smaller")
	})
}
