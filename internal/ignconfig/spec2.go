package ignconfig

import (
	"encoding/json"

	"github.com/coreos/ignition/v2/config/v3_5/types"
)

// config2 is specs 2.0 to 2.4, whose own parser can no longer be built. Where a part is as in 3.5, it has that type.
type config2 struct {
	Ignition struct {
		Version string `json:"version"`
		Config  struct {
			Append  []types.Resource `json:"append"`
			Replace types.Resource   `json:"replace"`
		} `json:"config"`
		Timeouts types.Timeouts `json:"timeouts"`
		Security types.Security `json:"security"`
		Proxy    types.Proxy    `json:"proxy" since:"2.4"`
	} `json:"ignition"`
	Storage struct {
		Disks       []json.RawMessage `json:"disks"`
		Raid        []json.RawMessage `json:"raid"`
		Filesystems []json.RawMessage `json:"filesystems"`
		Files       []file2           `json:"files"`
		Directories []directory2      `json:"directories" since:"2.1"`
		Links       []link2           `json:"links" since:"2.1"`
	} `json:"storage"`
	Systemd struct {
		Units []unit2 `json:"units"`
	} `json:"systemd"`
	Networkd struct {
		Units []networkUnit2 `json:"units"`
	} `json:"networkd"`
	Passwd struct {
		Users  []user2             `json:"users"`
		Groups []types.PasswdGroup `json:"groups"`
	} `json:"passwd"`
}

type node2 struct {
	Filesystem string          `json:"filesystem"`
	Path       string          `json:"path"`
	Overwrite  *bool           `json:"overwrite" since:"2.2"`
	User       types.NodeUser  `json:"user"`
	Group      types.NodeGroup `json:"group"`
}

type file2 struct {
	node2
	Append   bool           `json:"append" since:"2.2"`
	Contents types.Resource `json:"contents"`
	Mode     *int           `json:"mode"`
}

type directory2 struct {
	node2
	Mode *int `json:"mode"`
}

type link2 struct {
	node2
	Hard   *bool   `json:"hard"`
	Target *string `json:"target"`
}

type unit2 struct {
	Name     string         `json:"name"`
	Contents string         `json:"contents"`
	Dropins  []types.Dropin `json:"dropins"`
	Enable   bool           `json:"enable"`
	Enabled  *bool          `json:"enabled" since:"2.1"`
	Mask     bool           `json:"mask"`
}

type networkUnit2 struct {
	Name     string         `json:"name"`
	Contents string         `json:"contents"`
	Dropins  []types.Dropin `json:"dropins" since:"2.2"`
}

type user2 struct {
	Name              string                   `json:"name"`
	PasswordHash      *string                  `json:"passwordHash"`
	SSHAuthorizedKeys []types.SSHAuthorizedKey `json:"sshAuthorizedKeys"`
	// Create is where 2.0 keeps the account's details.
	Create *account2 `json:"create"`
	account2
}

type account2 struct {
	UID          *int          `json:"uid"`
	Gecos        *string       `json:"gecos"`
	HomeDir      *string       `json:"homeDir"`
	NoCreateHome *bool         `json:"noCreateHome"`
	PrimaryGroup *string       `json:"primaryGroup"`
	Groups       []types.Group `json:"groups"`
	NoUserGroup  *bool         `json:"noUserGroup"`
	System       *bool         `json:"system"`
	NoLogInit    *bool         `json:"noLogInit"`
	Shell        *string       `json:"shell"`
}
