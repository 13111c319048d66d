// Package cloudinit embeds the parts of a node's user-data.
package cloudinit

import "embed"

// Parts has two templates, user.yaml.tmpl and setup.sh, and the files that the second writes.
//
//go:embed user.yaml.tmpl setup.sh install.sh muster-install.service
var Parts embed.FS
