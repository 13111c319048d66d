package ignconfig

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/internal/text"
)

// oldKey is a key that spec 3 dropped. Configs that were converted by hand often still have it, and Ignition passes
// over it. muster does so only where nothing is lost.
type oldKey struct {
	place *regexp.Regexp
	// idle matches the values that ask for nothing beyond what spec 3 does anyway.
	idle *regexp.Regexp
	// instead says what to do about any other value.
	instead string
}

var unitEnable = regexp.MustCompile(`^systemd\.units\.(\d+)\.enable$`)

var oldKeys = []oldKey{
	{
		place:   regexp.MustCompile(`^storage\.(files|directories|links)\.\d+\.filesystem$`),
		idle:    jsonValue(`"root"|""`),
		instead: "remove it, and give the whole path from /",
	}, {
		place:   regexp.MustCompile(`^networkd$`),
		idle:    jsonValue(`\{\s*("units"\s*:\s*(\[\s*\]|null)\s*)?\}`),
		instead: "write its units as files in /etc/systemd/network",
	}, {
		place:   regexp.MustCompile(`^ignition\.config\.append$`),
		idle:    jsonValue(`\[\s*\]`),
		instead: `rename it to "merge"`,
	}, {
		place:   regexp.MustCompile(`^passwd\.users\.\d+\.create$`),
		idle:    jsonValue(`\{\s*\}`),
		instead: "move its keys up, beside the user's name",
	}, {
		// Whether true is idle depends on the unit: see checkLeftovers.
		place:   unitEnable,
		idle:    jsonValue(`true|false`),
		instead: `rename it to "enabled"`,
	},
}

func jsonValue(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`^(null|` + pattern + `)$`)
}

func oldKeyAt(place string) *oldKey {
	i := slices.IndexFunc(oldKeys, func(key oldKey) bool { return key.place.MatchString(place) })
	if i < 0 {
		return nil
	}
	return &oldKeys[i]
}

// leftover is an old key in a config of spec 3, with its value in JSON.
type leftover struct{ at, value string }

// leftover consumes the value of an old key.
func (d *document) leftover(at string) {
	d.values++
	d.offsets[at] = int(d.decoder.InputOffset())
	var value json.RawMessage
	_ = d.decoder.Decode(&value)
	if oldKeyAt(at).idle.Match(value) {
		d.leftovers = append(d.leftovers, leftover{at, string(value)})
	} else {
		d.problems = append(d.problems, d.lost(at))
	}
}

func (d *document) lost(at string) problem {
	cause := fmt.Sprintf("this key is from spec 2, and spec %s would lose what it says; %s", d.spec, oldKeyAt(at).instead)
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
	note := fmt.Sprintf("passed over %s (line %d)", first, line)
	if more := len(d.leftovers) - 1; more > 0 {
		note += " and " + text.Count(more, "more key")
	}
	return note + ": left over from spec 2, and not needed in spec " + d.spec
}
