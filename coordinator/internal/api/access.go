package api

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/setting"
)

// Role is what a caller may do.
type Role string

// The roles. Each may do all that those before it may.
const (
	Reader   Role = "reader"
	Operator Role = "operator"
	Admin    Role = "admin"
)

// Roles lists them in order.
var Roles = []Role{Reader, Operator, Admin}

// Covers reports whether a caller with the role may use a route that needs another. Nobody may use one that names none.
func (r Role) Covers(needed Role) bool {
	least := slices.Index(Roles, needed)
	return least >= 0 && slices.Index(Roles, r) >= least
}

// AccessName is a request about one credential.
type AccessName struct {
	Name string `url:"name" json:"-"`
}

// AccessRequest lets a key in. The caller makes it, so the daemon never has its private half.
type AccessRequest struct {
	Name string `url:"name" json:"-"`
	Role Role   `json:"role"`
	// Key is the SHA-256 of its SubjectPublicKeyInfo, in hex.
	Key      string           `json:"key"`
	Lifetime setting.Duration `json:"lifetime"`
	// Reissue ends any credential that has the name.
	Reissue bool `json:"reissue,omitempty"`
}

// The states of a credential. Only an active one is let in.
const (
	Active    = "active"
	Expired   = "expired"
	Revoked   = "revoked"
	Suspended = "suspended"
)

// Credential is one entry of "muster access list -o json".
type Credential struct {
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Expires time.Time `json:"expires"`
	State   string    `json:"state"`
}

// Grant is the daemon's part of a context file.
type Grant struct {
	Credential
	// Addresses are those of each coordinator's API.
	Addresses []string `json:"addresses"`
	RootCA    string   `json:"rootCA"`
}
