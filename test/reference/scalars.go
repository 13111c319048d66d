package reference

import (
	"net/netip"
	"reflect"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// scalar is a kind of single value.
type scalar struct {
	// word and plural are the manual's names for it.
	word, plural string
	// types are those that an editor's YAML reader may give it; with none, any. pattern binds it when it is a string.
	types   []string
	pattern string
}

var (
	// muster reads 1.10 and "no" as text where a key takes text, and an editor does not.
	textTypes   = []string{"string", "number", "boolean"}
	numberTypes = []string{"integer", "string"}
	stringType  = []string{"string"}
)

var scalars = map[reflect.Type]scalar{
	reflect.TypeFor[string]():           {"text", "text", textTypes, ""},
	reflect.TypeFor[int]():              {"number", "numbers", numberTypes, `^[-+]?(0|[1-9][0-9]*)$`},
	reflect.TypeFor[bool]():             {"switch", "switches", []string{"boolean", "string"}, `^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$`},
	reflect.TypeFor[netip.Addr]():       {"address", "addresses", stringType, `^([0-9]+(\.[0-9]+){3}|[0-9A-Fa-f]*:[0-9A-Fa-f:.]+)$`},
	reflect.TypeFor[netip.Prefix]():     {"range", "ranges", stringType, `^[0-9A-Fa-f:.]+/[0-9]+$`},
	reflect.TypeFor[setting.File]():     {"file", "files", textTypes, ""},
	reflect.TypeFor[setting.Duration](): {"duration", "durations", stringType, `^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+$`},
	reflect.TypeFor[setting.Port]():     {"port", "ports", numberTypes, `^[1-9][0-9]*(-[1-9][0-9]*)?(/([Tt][Cc]|[Uu][Dd])[Pp])?$`},
	reflect.TypeFor[cluster.Amount]():   {"count or share", "counts or shares", numberTypes, `^[1-9][0-9]*%?$`},
	reflect.TypeFor[setting.Data]():     {"any value", "any values", nil, ""},
}
