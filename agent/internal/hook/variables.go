package hook

import "github.com/muster/muster/internal/wire"

// Variables returns what every hook gets, as NAME=value.
func Variables(node string, a *wire.Assignment, d *wire.Directory) []string {
	return a.Variables(node, d)
}
