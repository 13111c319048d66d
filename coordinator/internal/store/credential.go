package store

import "time"

var accessKey = []byte("access")

// Credential lets the holder of a key use the API from another machine. It has nothing that would let a thief do so.
type Credential struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// Key is the fingerprint of the public key.
	Key     string    `json:"key"`
	Expires time.Time `json:"expires"`
	Revoked bool      `json:"revoked,omitempty"`
	// Suspended marks one that has come out of a backup, and so may have been revoked since.
	Suspended bool `json:"suspended,omitempty"`
	// Root is the fingerprint of the root CA that its context file was last given.
	Root string `json:"root"`
}

// Live reports whether it has neither been revoked nor expired.
func (c Credential) Live() bool { return !c.Revoked && time.Now().Before(c.Expires) }
