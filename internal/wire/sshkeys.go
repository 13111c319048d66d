package wire

import "strings"

// SSHKeys says which keys from the cluster file log in to a node.
type SSHKeys struct {
	Granted []Login `json:"granted,omitempty"`
	// Revoked were granted once. The node may have had them in its user-data, of which it has no record.
	Revoked []Login `json:"revoked,omitempty"`
}

// Login lets the holder of a key in as a user.
type Login struct {
	User string `json:"user"`
	// Key is the line of a .pub file.
	Key string `json:"key"`
}

// Blob returns the key's base64, which identifies it whatever comment follows.
func (l Login) Blob() string {
	words := strings.Fields(l.Key)
	if len(words) < 2 {
		return l.Key
	}
	return words[1]
}

// Same reports whether both let the same key in as the same user.
func (l Login) Same(other Login) bool { return l.User == other.User && l.Blob() == other.Blob() }
