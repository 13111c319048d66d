// Package ignitiontest makes Ignition configs, and certificates for their servers, for tests and benchmarks.
package ignitiontest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Config is a whole config. Both maps go from a name to its contents, and each unit is enabled.
type Config struct {
	Files, Units map[string]string
}

// JSON writes the config in a spec such as "2.2.0" or "3.2.0".
func (c Config) JSON(version string) string {
	var files, units []string
	for _, path := range slices.Sorted(maps.Keys(c.Files)) {
		filesystem := ""
		if isSpec2(version) {
			filesystem = `"filesystem":"root",`
		}
		files = append(files, fmt.Sprintf(`{%s"path":%s,"mode":420,"contents":{"source":%q}}`, filesystem, quote(path), dataURL(c.Files[path])))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Units)) {
		units = append(units, fmt.Sprintf(`{"name":%s,"enabled":true,"contents":%s}`, quote(name), quote(c.Units[name])))
	}
	return fmt.Sprintf(`{"ignition":{"version":%q},"storage":{"files":[%s]},"systemd":{"units":[%s]}}`,
		version, strings.Join(files, ","), strings.Join(units, ","))
}

// Pointer returns a pointer config in the form that openshift-install writes for that spec.
func Pointer(version, url, caPEM string) string {
	security := fmt.Sprintf(`"security":{"tls":{"certificateAuthorities":[{"source":%q,"verification":{}}]}}`, dataURL(caPEM))
	source := fmt.Sprintf(`[{"source":%s,"verification":{}}]`, quote(url))
	if isSpec2(version) {
		return fmt.Sprintf(`{"ignition":{"config":{"append":%s},%s,"timeouts":{},"version":%q},"networkd":{},"passwd":{},"storage":{},"systemd":{}}`,
			source, security, version)
	}
	return fmt.Sprintf(`{"ignition":{"config":{"merge":%s,"replace":{"verification":{}}},"proxy":{},%s,"timeouts":{},"version":%q},"passwd":{},"storage":{},"systemd":{}}`,
		source, security, version)
}

// Service returns a unit with these lines in its [Service] section.
func Service(lines ...string) string {
	return "[Service]\n" + strings.Join(lines, "\n") + "\n\n[Install]\nWantedBy=multi-user.target\n"
}

func isSpec2(version string) bool { return strings.HasPrefix(version, "2.") }

func dataURL(contents string) string {
	return "data:text/plain;charset=utf-8;base64," + base64.StdEncoding.EncodeToString([]byte(contents))
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // never fails for a string
	return quoted
}
