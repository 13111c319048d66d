//go:build bench

package main

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/muster/muster/test/ignitiontest"
)

const (
	fileCount = 30
	filesDir  = "/etc/bringup"
)

var units = []string{"bringup-a.service", "bringup-b.service", "bringup-c.service"}

func config() ignitiontest.Config {
	c := ignitiontest.Config{Files: map[string]string{}, Units: map[string]string{}}
	for i := range fileCount {
		c.Files[fmt.Sprintf("%s/part-%d/file-%d.conf", filesDir, i%3, i)] = strings.Repeat(fmt.Sprintf("setting %d is on\n", i), 64)
	}
	for _, unit := range units {
		c.Units[unit] = ignitiontest.Service("ExecStart=/bin/sleep infinity")
	}
	return c
}

// checkAndWipe returns a script that fails unless the whole config is in place, and then takes it away.
func checkAndWipe() string {
	var sums strings.Builder
	for path, contents := range config().Files {
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256([]byte(contents)), path)
	}
	return fmt.Sprintf(`printf %%s '%s' | sha256sum --check --quiet
for unit in %s; do
	systemctl is-active "$unit"
	systemctl is-enabled "$unit"
	systemctl disable --now "$unit"
	rm "/etc/systemd/system/$unit"
done
rm -r %s
systemctl daemon-reload`, &sums, strings.Join(units, " "), filesDir)
}
