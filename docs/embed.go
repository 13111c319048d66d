// Package docs embeds the part of the manual that muster prints.
package docs

import _ "embed"

// ClusterSchema is the JSON Schema of the cluster file. "make docs" writes it.
//
//go:embed cluster.schema.json
var ClusterSchema []byte
