// Package setting holds the types that the cluster file shares with the agent's protocol. It neither reads nor checks a file, so that
// the agent links none of that. Package cluster does both, and explains the fields' tags and comments.
package setting

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// File is the path of another file, as written: absolute, or relative to the cluster file.
type File string

// Duration is written as "90s" or "10m".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) {
	return []byte(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(d).String())), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return errors.New("write a duration with its unit, as in 90s, 10m or 24h")
	}
	*d = Duration(parsed)
	return nil
}

// Data is a value that muster passes on to Ansible or hiera, as compact JSON. It has the type that they would give it in YAML.
// Text under Ansible's !unsafe tag becomes {"__ansible_unsafe": text}.
type Data string

// MarshalJSON implements json.Marshaler.
func (d Data) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(d, "null")), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Data) UnmarshalJSON(raw []byte) error {
	var compact, escaped bytes.Buffer
	err := json.Compact(&compact, raw)
	json.HTMLEscape(&escaped, compact.Bytes()) // as json.Marshal does, so that a stored value equals a parsed one
	*d = Data(escaped.String())
	return err
}

// Drift says what a node does when a file, link or unit of its Ignition config has been changed.
type Drift string

// The choices. The empty one is ReportDrift.
const (
	ReportDrift  Drift = "report"
	RestoreDrift Drift = "restore"
	IgnoreDrift  Drift = "ignore"
)
