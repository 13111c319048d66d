package cli

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestFilesStdinAndOverrides(t *testing.T) {
	s := newCloudSite(t)
	base := s.writeWorkers(1, "")
	s.input = "roles:\n  - {name: w, flavor: m1.none}\n"
	for want, args := range map[string][]string{
		"stdin:2: roles[0].flavor: ": {"plan", "-f", base, "-f", "-"},
		"--set defaults.image: ":     {"apply", "-f", base, "--set", "defaults.image=none"},
		"-f - is given twice":        {"validate", "-f", "-", "-f", "-"},
		"--set needs -f":             {"destroy", "--set", "name=a"},
		"the limit is 16":            append([]string{"validate"}, slices.Repeat([]string{"-f", base}, 17)...),
	} {
		if _, err := s.try(args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}

	file, err := os.ReadFile(base)
	s.must(err)
	s.input = string(file)
	args := []string{"apply", "-f", "-", "--set", "roles.w.count=2", "--set", "roles.w.ports=[1,2]", "--no-wait"}
	if _, err := s.try(args...); err == nil || !strings.HasSuffix(err.Error(), "no terminal to ask on; pass --yes") {
		t.Errorf("with nobody to ask: got %v", err)
	}
	s.expectCount("servers", 0)
	s.run(append(args, "--yes")...)
	s.expectCount("servers", 2)
}
