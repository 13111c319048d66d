package ignconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// maxProblems is how many mistakes one error spells out.
const maxProblems = 10

// problem is a mistake at a place such as "storage.files.3.mode".
type problem struct{ at, cause string }

// document knows where each value of a config stands, and which keys and types do not belong to its spec.
// encoding/json alone would accept a key twice or in the wrong case, and gives no line for an unknown one.
type document struct {
	data     []byte
	spec     string
	decoder  *json.Decoder
	offsets  map[string]int
	problems []problem
	// leftovers are the keys of other specs that a config of spec 3 can do without.
	leftovers []leftover
	// The scan ends once it has seen more values than there is room for.
	values, room int
}

// scan compares data, which is well-formed JSON, with the shape of its spec.
func scan(data []byte, shape reflect.Type, spec string, room int) *document {
	d := &document{data: data, spec: spec, decoder: json.NewDecoder(bytes.NewReader(data)), offsets: map[string]int{}, room: room}
	d.decoder.UseNumber()
	d.value("", shape)
	return d
}

// value consumes one value. A nil shape accepts anything.
func (d *document) value(at string, shape reflect.Type) {
	d.values++
	if shape == nil || shape == reflect.TypeFor[json.RawMessage]() {
		d.offsets[at] = int(d.decoder.InputOffset())
		_ = d.decoder.Decode(new(json.RawMessage))
		return
	}
	if shape.Kind() == reflect.Pointer {
		shape = shape.Elem()
	}
	token, _ := d.decoder.Token()
	d.offsets[at] = int(d.decoder.InputOffset())
	if want, ok := fits(token, shape.Kind()); !ok {
		d.problems = append(d.problems, problem{at, "must be " + want})
		shape = nil
	}
	switch token {
	case json.Delim('{'):
		d.object(at, shape)
	case json.Delim('['):
		if shape != nil {
			shape = shape.Elem()
		}
		for i := 0; d.more(); i++ {
			d.value(at+"."+strconv.Itoa(i), shape)
		}
	default:
		return
	}
	_, _ = d.decoder.Token()
}

func (d *document) more() bool { return d.values <= d.room && d.decoder.More() }

func (d *document) object(at string, shape reflect.Type) {
	fields, seen := d.fields(shape), map[string]bool{}
	for d.more() {
		token, _ := d.decoder.Token()
		key, _ := token.(string)
		place := strings.TrimPrefix(at+"."+text.Line(key, 40), ".")
		switch {
		case shape == nil:
		case seen[key]:
			d.problems = append(d.problems, problem{place, "this key is given twice"})
		case fields[key] == nil && d.spec >= "3" && strayKeyAt(place) != nil:
			seen[key] = true
			d.leftover(place)
			continue
		case fields[key] == nil:
			d.problems = append(d.problems, problem{place, "spec " + d.spec + " has no such key" + didYouMean(key, fields)})
		}
		seen[key] = true
		d.value(place, fields[key])
	}
}

// fields returns the keys that a struct has in this spec. The tag "since" names the first 2.x spec with a key.
func (d *document) fields(shape reflect.Type) map[string]reflect.Type {
	if shape == nil {
		return nil
	}
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(shape) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && field.Tag.Get("since") <= d.spec {
			fields[name] = field.Type
		}
	}
	return fields
}

func fits(token json.Token, kind reflect.Kind) (want string, ok bool) {
	switch kind {
	case reflect.Struct:
		want, ok = "an object", token == json.Delim('{')
	case reflect.Slice:
		want, ok = "a list", token == json.Delim('[')
	case reflect.Bool:
		want, ok = "true or false", token == true || token == false
	case reflect.Int:
		number, _ := token.(json.Number)
		_, err := strconv.Atoi(string(number))
		want, ok = "a whole number, in decimal", err == nil
	default:
		_, ok = token.(string)
		want = "a string"
	}
	return want, ok || token == nil
}

func didYouMean(key string, fields map[string]reflect.Type) string {
	if names, near := text.Nearest(key, slices.Sorted(maps.Keys(fields))); near {
		return fmt.Sprintf(" (did you mean %q?)", names[0])
	}
	return ""
}

// describe joins problems into one error, with the line of each that the document holds. No problems give nil.
func (d *document) describe(problems []problem) error {
	if len(problems) == 0 {
		return nil
	}
	var parts []string
	for _, p := range problems[:min(len(problems), maxProblems)] {
		part := p.cause
		if p.at != "" {
			part = p.at + ": " + part
		}
		for at := p.at; at != ""; at = at[:max(0, strings.LastIndexByte(at, '.'))] {
			if offset, ok := d.offsets[at]; ok {
				line, _ := position(d.data, offset)
				part = fmt.Sprintf("line %d: %s", line, part)
				break
			}
		}
		parts = append(parts, part)
	}
	if more := len(problems) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(parts, "; "))
}
