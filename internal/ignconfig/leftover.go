package ignconfig

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/internal/text"
)

// strayKey is a key of another spec. Configs whose version was changed by hand often still have it, and Ignition
// passes over it. muster does so only where nothing is lost.
type strayKey struct {
	place text.Pattern
	// spec is the one that has the key.
	spec string
	// idle matches the values that ask for nothing beyond what spec 3 does anyway.
	idle text.Pattern
	// instead says what to do about any other value.
	instead string
}

var unitEnable = text.NewPattern(`^systemd\.units\.(\d+)\.enable$`)

var strayKeys = []strayKey{
	{
		place:   text.NewPattern(`^storage\.(files|directories|links)\.\d+\.filesystem$`),
		spec:    "2",
		idle:    jsonValue(`"root"|""`),
		instead: "remove it, and give the whole path from /",
	}, {
		place:   text.NewPattern(`^networkd$`),
		spec:    "2",
		idle:    jsonValue(`\{\s*("units"\s*:\s*(\[\s*\]|null)\s*)?\}`),
		instead: "write its units as files in /etc/systemd/network",
	}, {
		place:   text.NewPattern(`^ignition\.config\.append$`),
		spec:    "2",
		idle:    jsonValue(`\[\s*\]`),
		instead: `rename it to "merge"`,
	}, {
		place:   text.NewPattern(`^passwd\.users\.\d+\.create$`),
		spec:    "2",
		idle:    jsonValue(`\{\s*\}`),
		instead: "move its keys up, beside the user's name",
	}, {
		// Whether true is idle depends on the unit: see checkLeftovers.
		place:   unitEnable,
		spec:    "2",
		idle:    jsonValue(`true|false`),
		instead: `rename it to "enabled"`,
	}, {
		place:   text.NewPattern(`^passwd\.(users|groups)\.\d+\.shouldExist$`),
		spec:    "3.2",
		idle:    jsonValue(`true`),
		instead: "raise ignition.version to 3.2.0",
	},
}

func jsonValue(pattern string) text.Pattern {
	return text.NewPattern(`^(null|` + pattern + `)$`)
}

func strayKeyAt(place string) *strayKey {
	i := slices.IndexFunc(strayKeys, func(key strayKey) bool { return key.place.MatchString(place) })
	if i < 0 {
		return nil
	}
	return &strayKeys[i]
}

// leftover is a stray key in a config of spec 3, with its value in JSON.
type leftover struct{ at, value string }

// leftover consumes the value of a stray key.
func (d *document) leftover(at string) {
	d.values++
	d.offsets[at] = int(d.decoder.InputOffset())
	var value json.RawMessage
	_ = d.decoder.Decode(&value)
	if strayKeyAt(at).idle.Match(value) {
		d.leftovers = append(d.leftovers, leftover{at, string(value)})
	} else {
		d.problems = append(d.problems, d.lost(at))
	}
}

func (d *document) lost(at string) problem {
	key := strayKeyAt(at)
	cause := fmt.Sprintf("this key is from spec %s, and spec %s would lose what it says; %s", key.spec, d.spec, key.instead)
	return problem{at, cause}
}

// checkLeftovers refuses "enable": true on a unit that spec 3 does not enable.
func (d *document) checkLeftovers(config types.Config) []problem {
	var problems []problem
	for _, l := range d.leftovers {
		match := unitEnable.FindStringSubmatch(l.at)
		if match == nil || l.value != "true" {
			continue
		}
		i, _ := strconv.Atoi(match[1])
		if units := config.Systemd.Units; i < len(units) && !util.IsTrue(units[i].Enabled) {
			problems = append(problems, d.lost(l.at))
		}
	}
	return problems
}

func (d *document) leftoverNote() string {
	first := d.leftovers[0].at
	line, _ := position(d.data, d.offsets[first])
	note := fmt.Sprintf("passed over %s (line %d), left over from spec %s", first, line, strayKeyAt(first).spec)
	if more := len(d.leftovers) - 1; more > 0 {
		note += ", and " + text.Count(more, "more key") + " of other specs"
	}
	return note + ": nothing is lost"
}
