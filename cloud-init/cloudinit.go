// Package cloudinit embeds the parts of a node's user-data.
package cloudinit

import "embed"

// Parts has two templates, config.yaml.tmpl and setup.sh, and the files that the second writes.
//
//go:embed config.yaml.tmpl setup.sh install.sh muster-install.service
var Parts embed.FS

// Handler is the part handler that joins the operator's cloud-configs and muster's on the node.
//
//go:embed handler.py
var Handler []byte
