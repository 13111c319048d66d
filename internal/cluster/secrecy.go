package cluster

import (
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/internal/secrecy"
)

var roleKeys = secrecy.Keys(reflect.TypeFor[Role]())

// SecrecyOfField returns the level of a field of a cloud's resource. A provider names a field that carries a role's key after that key,
// as in schedulerHints or metadata.team.
func SecrecyOfField(name string) secrecy.Level {
	key, _, _ := strings.Cut(name, ".")
	if at := slices.IndexFunc(roleKeys, func(k secrecy.Key) bool { return k.Name == key }); at >= 0 {
		return roleKeys[at].Level
	}
	return secrecy.Public
}
