package limits

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestImport(t *testing.T) {
	for name, test := range map[string]struct {
		file   string
		copies int
		says   string
	}{
		"aliases":          {aliasBomb(), 1, "grows past 16 MiB"},
		"many files":       {"a: b", 257, "past the limit of 256 files; import fewer"},
		"large files":      {filled(4*mib, "#"), 256, "past 64 MiB, the limit; import fewer"},
		"aliases together": {"a: &a [" + strings.Repeat("x,", 1000) + "]\nb: [" + strings.Repeat("*a,", 300) + "]", 256, "past 64 MiB with their aliases written out"},
		"many bombs":       {aliasBomb(), 256, "grows past 16 MiB"},
		"many mistakes":    {strings.Repeat("- !x b\n", 30_000), 256, "more mistakes"},
	} {
		for _, importer := range []string{"tripleo", "openshift-ansible"} {
			t.Run(name+"/"+importer, func(t *testing.T) {
				d := newDir(t)
				files := slices.Repeat([]string{d.write("all.yml", test.file)}, test.copies)
				d.refused(d.run(harness.Muster, append([]string{"import", importer}, files...)...), "all.yml", test.says)
			})
		}
	}
	t.Run("endless", func(t *testing.T) {
		d := newDir(t)
		d.refused(d.run(harness.Muster, "import", "tripleo", "/dev/zero"), "larger than 4 MiB")
	})
	for name, test := range map[string]struct{ file, says string }{
		"range":          {"[nodes]\nn[0:2000000000]", "more than 10000 hosts, the limit"},
		"repeated range": {"[nodes]\n" + strings.Repeat("n[0:9999]\n", 100_000), "past 1000000, the limit"},
		"groups":         {numbered(100_000, "[g%d]\n"), "past the limit of 1024 groups"},
		"roles":          {"[nodes]\n" + numbered(10_000, "n%[1]d a=%[1]d\n"), "past the limit of 256"},
		"nesting":        {"[all:vars]\na=" + strings.Repeat("(", mib), "nested more than"},
		"values":         {"[all:vars]\na=" + strings.Repeat("1,", mib), "past 64 MiB"},
		"broken lines":   {"[all:vars]\n" + strings.Repeat("a\n", mib), "more mistakes"},
	} {
		t.Run("inventory/"+name, func(t *testing.T) {
			d := newDir(t)
			d.refused(d.run(harness.Muster, "import", "openshift-ansible", d.write("hosts", test.file)), "hosts:", test.says)
		})
	}
	t.Run("nodes", func(t *testing.T) {
		d := newDir(t)
		file := d.write("roles.yaml", "- {name: Compute, CountDefault: 2000000000}")
		d.refused(d.run(harness.Muster, "import", "tripleo", file), "past 10000 nodes, the limit; lower the count")
	})
}
