package setting

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Setup has the scripts that make a role's servers into one service. They run after the role's files are written, and before its
// units start.
type Setup struct {
	// First succeeds once in the cluster's life, on one node. The role's other nodes wait for that.
	First Hook `json:"first,omitzero"`
	// Others succeeds once on each other server, a replacement of the first included. In a quorum, they go one at a time.
	Others Hook `json:"others,omitzero"`
	// Invite runs before each attempt at Others, on a node that is set up: one of the role in managedBy, or else of the same role.
	// What it writes to the file in MUSTER_INVITATION, such as a fresh token, Others finds in its own.
	Invite Hook `json:"invite,omitzero"`
}

// IsSet reports whether there is something to run.
func (s Setup) IsSet() bool { return s.First.IsSet() || s.Others.IsSet() }

// Health is a probe that each node runs all the time. A node is ready only while it passes. Give one of HTTP, TCP and Command.
type Health struct {
	// HTTP is a URL that must answer a GET with a status from 200 to 399. It is a template, so it can have the node's address.
	HTTP string `json:"http,omitempty" public:"host"`
	// TCP is a host:port that must accept a connection. It is a template too.
	TCP string `json:"tcp,omitempty" public:"true"`
	// Command must exit with 0. It runs as a hook does.
	Command string `json:"command,omitempty"`
	// InsecureSkipVerify trusts any certificate from an https URL.
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`
	// Interval is the time between two probes, of at least 100ms. Default: 5s.
	Interval Duration `json:"interval,omitempty"`
	// Timeout is how long one probe may take. Default: 5s.
	Timeout Duration `json:"timeout,omitempty"`
	// Failures is how many probes in a row must fail before a ready node is failed, from 1 to 1000. Default: 3.
	Failures int `json:"failures,omitempty"`
	// Startup is how long the service has to pass after a boot or a change, before the node is failed. Default: Interval times Failures.
	Startup Duration `json:"startup,omitempty"`
	// Repair lets repair treat a node whose probe keeps failing as it does an unreachable one.
	Repair bool `json:"repair,omitempty"`
}

// IsSet reports whether there is something to probe.
func (h Health) IsSet() bool { return h.HTTP != "" || h.TCP != "" || h.Command != "" }

// WithDefaults fills in what the file leaves out.
func (h Health) WithDefaults() Health {
	h.Interval = cmp.Or(h.Interval, Duration(5*time.Second))
	h.Timeout = cmp.Or(h.Timeout, Duration(5*time.Second))
	h.Failures = cmp.Or(h.Failures, 3)
	h.Startup = cmp.Or(h.Startup, h.Interval*Duration(h.Failures))
	return h
}

// Mode is a file's permissions, as four octal digits.
type Mode string

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Mode) UnmarshalText(text []byte) error {
	digits := strings.TrimPrefix(string(text), "0o")
	bits, err := strconv.ParseUint(digits, 8, 9)
	if err != nil || len(digits) < 3 {
		return errors.New(`write permissions in octal, from "0000" to "0777", as in "0640"`)
	}
	*m = Mode(fmt.Sprintf("%04o", bits))
	return nil
}

// Bits returns the permissions as a number.
func (m Mode) Bits() int {
	bits, _ := strconv.ParseUint(string(m), 8, 9) // UnmarshalText has checked it
	return int(bits)
}
