// Package ignconfig reads Ignition configs of specs 2.0 to 2.4 and 3.0 to 3.6 into the types of 3.5, which has the same
// keys as 3.6. It does no I/O.
//
// Configs hold secrets, so its errors give places and causes but never values.
package ignconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	v30 "github.com/coreos/ignition/v2/config/v3_0/types"
	v31 "github.com/coreos/ignition/v2/config/v3_1/types"
	v32 "github.com/coreos/ignition/v2/config/v3_2/types"
	v33 "github.com/coreos/ignition/v2/config/v3_3/types"
	v34 "github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/internal/text"
)

// MaxSize is the size of the largest config, in bytes.
const MaxSize = 32 << 20

// maxValues bounds the work on configs: Ignition's library takes kilobytes for an entry that is written in three bytes.
const maxValues = 100_000

// spec36 differs from 3.5 in one thing that muster applies: modes have setuid, setgid and sticky bits.
const spec36 = "3.6.0"

var (
	// ErrTooLarge is about a config that is past MaxSize.
	ErrTooLarge = fmt.Errorf("it is larger than %d MiB, the limit; check that it is the right file, and give large contents a URL", MaxSize>>20)
	errValues   = fmt.Errorf("with the configs before it, if any, it has more than %d JSON values, the limit; pack small files into an archive", maxValues)
)

var (
	specs2 = []string{"2.0.0", "2.1.0", "2.2.0", "2.3.0", "2.4.0"}
	specs3 = map[string]reflect.Type{
		"3.0.0": reflect.TypeFor[v30.Config](),
		"3.1.0": reflect.TypeFor[v31.Config](),
		"3.2.0": reflect.TypeFor[v32.Config](),
		"3.3.0": reflect.TypeFor[v33.Config](),
		"3.4.0": reflect.TypeFor[v34.Config](),
		"3.5.0": reflect.TypeFor[types.Config](),
		spec36:  reflect.TypeFor[types.Config](),
	}
)

// Parse reads and validates one config, without following its references. The defaults of 2.x are spelt out in the
// result, and its modes have only the bits that its spec honours. Ignition.Version stays as it was written.
func Parse(data []byte) (types.Config, error) { return new(Chain).Parse(data) }

// Chain reads configs that are to be merged, and so share one limit on their values.
type Chain struct {
	// Notes say what the configs so far have that is passed over.
	Notes []string

	values int
	// leftovers is set once a config has had a key of another spec that was passed over.
	leftovers bool
}

// Parse is as the function Parse.
func (c *Chain) Parse(data []byte) (types.Config, error) {
	data, taken := takeLargeSources(bytes.TrimPrefix(data, []byte("\ufeff")))
	config, err := c.parse(data)
	if err != nil {
		return types.Config{}, fmt.Errorf("cannot read the Ignition config: %w", err)
	}
	taken.putBack(config)
	return config, nil
}

func (c *Chain) parse(data []byte) (types.Config, error) {
	version, err := specOf(data)
	if err != nil {
		return types.Config{}, err
	}
	shape, modern := specs3[version]
	if !modern {
		if !slices.Contains(specs2, version) {
			return types.Config{}, fmt.Errorf("spec %q is not supported; use 2.0.0 to 2.4.0 or 3.0.0 to 3.6.0", text.Line(version, 40))
		}
		shape = reflect.TypeFor[config2]()
	}
	doc := scan(data, shape, version, maxValues-c.values)
	c.values += doc.values
	if c.values > maxValues {
		return types.Config{}, errValues
	}
	if len(doc.problems) > 0 {
		return types.Config{}, doc.describe(doc.problems)
	}
	read := parse2
	if version == spec36 {
		read = parse36
	} else if modern {
		read = parse3
	}
	config, problems := read(data)
	config.Ignition.Version = version
	if err := doc.describe(append(problems, doc.checkLeftovers(config)...)); err != nil {
		return types.Config{}, err
	}
	if len(doc.leftovers) > 0 {
		c.leftovers = true
		c.Notes = append(c.Notes, doc.leftoverNote())
	}
	if version != spec36 {
		for _, name := range DropSpecialBits(config) {
			c.Notes = append(c.Notes, "dropped the setuid, setgid and sticky bits of "+text.Line(name, 200)+
				", as Ignition does before spec 3.6")
		}
	}
	return config, nil
}

// parse36 does without the library's parser, which knows this spec only by its name as an experiment.
func parse36(data []byte) (types.Config, []problem) {
	var config types.Config
	if err := json.Unmarshal(data, &config); err != nil {
		return config, []problem{{cause: err.Error()}}
	}
	return config, check(config)
}

func parse3(data []byte) (types.Config, []problem) {
	config, report, err := v3_5.ParseCompatibleVersion(data)
	if err == nil {
		return config, checkNames(config)
	}
	var problems []problem
	for _, entry := range report.Entries {
		if entry.Kind.IsFatal() {
			problems = append(problems, fromReport(entry.Context.Path, entry.Message))
		}
	}
	if len(problems) == 0 {
		problems = append(problems, problem{cause: err.Error()})
	}
	return config, problems
}

// specOf returns the config's version. After it, data is known to be well-formed JSON.
func specOf(data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", ErrTooLarge
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return "", errors.New("it is empty")
	}
	var head struct{ Ignition struct{ Version string } }
	err := json.Unmarshal(data, &head)
	if head.Ignition.Version != "" {
		return head.Ignition.Version, nil
	}
	if err := otherFormat(data); err != nil {
		return "", err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// The decoder's own message quotes the input.
		line, column := position(data, max(0, int(syntax.Offset)-1))
		if strings.HasPrefix(syntax.Error(), "unexpected end") {
			return "", fmt.Errorf("line %d: the JSON is cut short", line)
		}
		return "", fmt.Errorf("line %d, column %d: this is not valid JSON", line, column)
	}
	return "", errors.New(`it has no ignition.version, such as "3.6.0"`)
}

func position(data []byte, offset int) (line, column int) {
	before := data[:offset]
	return bytes.Count(before, []byte("\n")) + 1, offset - bytes.LastIndexByte(before, '\n')
}

// DropSpecialBits takes the setuid, setgid and sticky bits out of a config's modes, in place, and returns the paths
// that had any. Parse does so before spec 3.6, so that in a merge each mode keeps the meaning of its own spec.
func DropSpecialBits(config types.Config) (paths []string) {
	drop := func(path string, mode *int) {
		if mode != nil && *mode > 0o777 {
			*mode &= 0o777
			paths = append(paths, path)
		}
	}
	for _, directory := range config.Storage.Directories {
		drop(directory.Path, directory.Mode)
	}
	for _, file := range config.Storage.Files {
		drop(file.Path, file.Mode)
	}
	return paths
}
