//go:build real

package docker

import (
	"strings"
)

// recipe returns what init prints, with the lab's label, this range and quicker probes. A starved machine may fail many of those.
func (l lab) recipe(name, cidr string) string {
	l.T.Helper()
	file := l.Run("init", "--recipe", name, "--provider", "docker", "--name", l.name)
	for old, changed := range map[string]string{
		"  docker:\n":   "  docker:\n    labels: {muster.test: \"1\"}\n",
		"10.213.1.0/24": cidr,
		"interval: 5s":  "interval: 2s",
		"failures: 3\n": "failures: 30\n",
		"minReady: 5s":  "minReady: 100ms",
	} {
		if !strings.Contains(file, old) {
			l.T.Fatalf("the recipe has no %q:\n%s", old, file)
		}
		file = strings.ReplaceAll(file, old, changed)
	}
	return file
}
