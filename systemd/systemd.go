// Package systemd embeds the unit files that user-data puts on a node.
package systemd

import _ "embed"

// AgentUnit is muster-agent.service.
//
//go:embed muster-agent.service
var AgentUnit string
