package desired

import (
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/secrecy"
	"github.com/muster/muster/internal/yamldoc"
	"github.com/muster/muster/pkg/client"
)

// orderSuffix follows the name of a list whose items change places.
const orderSuffix = " (order)"

// differingKeys compares two parts of a cluster file, down to each key and list item. A nil one stands for none.
func differingKeys(before, after any) []client.FieldChange {
	var d keyDiff
	d.compare("", secrecy.Secret, reflect.ValueOf(before), reflect.ValueOf(after))
	return d.fields
}

// keyDiff takes the zero reflect.Value for a key that is not in the file.
type keyDiff struct {
	fields []client.FieldChange
	// hidden has the new values that the fields do not show.
	hidden [][]byte
}

func (d *keyDiff) add(path, from, to string) {
	d.fields = append(d.fields, client.FieldChange{Name: path, From: from, To: to})
}

func (d *keyDiff) compare(path string, level secrecy.Level, a, b reflect.Value) {
	a, b = reflect.Indirect(a), reflect.Indirect(b)
	either := cmp.Or(a, b)
	if !either.IsValid() {
		return
	}
	if isScalar(either.Type()) {
		if from, to := spell(a), spell(b); from != to {
			d.add(path, level.Show(from), level.Show(to))
			if level != secrecy.Public {
				d.hidden = append(d.hidden, []byte(strings.Trim(to, `"`)))
			}
		}
		return
	}
	found := len(d.fields)
	switch either.Kind() {
	case reflect.Struct:
		for _, key := range secrecy.Keys(either.Type()) {
			d.compare(yamldoc.KeyPath(path, key.Name), key.Level, valueOf(a, key), valueOf(b, key))
		}
	case reflect.Map:
		d.compareByName(level, entriesOf(a), entriesOf(b), func(name string) string { return yamldoc.KeyPath(path, name) })
	default:
		d.compareLists(path, level, either.Type().Elem(), itemsOf(a), itemsOf(b))
	}
	// A key such as "loadBalancer: {}" says something by being there.
	switch {
	case len(d.fields) > found:
	case !a.IsValid():
		d.add(path, "", "{}")
	case !b.IsValid():
		d.add(path, "{}", "")
	}
}

func (d *keyDiff) compareByName(level secrecy.Level, a, b map[string]reflect.Value, pathOf func(name string) string) {
	all := maps.Clone(a)
	maps.Copy(all, b)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		d.compare(pathOf(name), level, a[name], b[name])
	}
}

func (d *keyDiff) compareLists(path string, level secrecy.Level, item reflect.Type, a, b []reflect.Value) {
	if level == secrecy.Public && isScalar(item) {
		d.compareItems(path, spellAll(a), spellAll(b))
		return
	}
	namesA, byNameA := named(a)
	namesB, byNameB := named(b)
	if len(byNameA) == len(a) && len(byNameB) == len(b) {
		d.compareByName(level, byNameA, byNameB, func(name string) string { return path + "[" + name + "]" })
		d.compareOrder(path, namesA, namesB)
		return
	}
	for i := range max(len(a), len(b)) {
		d.compare(yamldoc.ItemPath(path, i), level, itemAt(a, i), itemAt(b, i))
	}
}

// compareItems gives an item that goes its old index, and one that comes its new one. Those that only shift are left out.
func (d *keyDiff) compareItems(path string, a, b []string) {
	_, gone := sift(a, b)
	_, come := sift(b, a)
	for i := range max(len(a), len(b)) {
		if gone[i] != "" || come[i] != "" {
			d.add(yamldoc.ItemPath(path, i), gone[i], come[i])
		}
	}
	d.compareOrder(path, a, b)
}

func (d *keyDiff) compareOrder(path string, a, b []string) {
	before, _ := sift(a, b)
	after, _ := sift(b, a)
	if !slices.Equal(before, after) {
		d.add(path+orderSuffix, strings.Join(before, ", "), strings.Join(after, ", "))
	}
}

// sift returns the items that the other list has too, and the rest by index.
func sift(items, others []string) (common []string, rest map[int]string) {
	left := map[string]int{}
	for _, other := range others {
		left[other]++
	}
	rest = map[int]string{}
	for i, item := range items {
		if left[item] == 0 {
			rest[i] = item
			continue
		}
		left[item]--
		common = append(common, item)
	}
	return common, rest
}

// named picks the items that have a public name or path, such as networks and files.
func named(items []reflect.Value) (names []string, byName map[string]reflect.Value) {
	byName = map[string]reflect.Value{}
	for _, item := range items {
		if item.Kind() != reflect.Struct {
			continue
		}
		for _, key := range secrecy.Keys(item.Type()) {
			if (key.Name == "name" || key.Name == "path") && key.Level == secrecy.Public {
				name := item.FieldByIndex(key.Index).String()
				names, byName[name] = append(names, name), item
			}
		}
	}
	return names, byName
}

func isScalar(t reflect.Type) bool {
	nests := t.Kind() == reflect.Struct || t.Kind() == reflect.Map || t.Kind() == reflect.Slice
	// An entry of ports has no name, and reads best whole.
	return !nests || t == reflect.TypeFor[cluster.Opening]() || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// spell returns "" only for a key that is not there.
func spell(v reflect.Value) string {
	if !v.IsValid() {
		return ""
	}
	spelt := fmt.Sprint(v.Interface())
	if marshaler, ok := v.Interface().(encoding.TextMarshaler); ok {
		data, _ := marshaler.MarshalText() // none in internal/cluster fails
		spelt = string(data)
	}
	if spelt == "" || spelt[0] == '"' || spelt != strings.TrimSpace(spelt) {
		return fmt.Sprintf("%q", spelt)
	}
	return spelt
}

func spellAll(items []reflect.Value) (spelt []string) {
	for _, item := range items {
		spelt = append(spelt, spell(item))
	}
	return spelt
}

func valueOf(parent reflect.Value, key secrecy.Key) reflect.Value {
	if !parent.IsValid() {
		return parent
	}
	v := parent.FieldByIndex(key.Index)
	empty := (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
	if empty || (key.Optional && v.IsZero()) {
		return reflect.Value{}
	}
	return v
}

func entriesOf(v reflect.Value) map[string]reflect.Value {
	entries := map[string]reflect.Value{}
	if v.IsValid() {
		for name, value := range v.Seq2() {
			entries[name.String()] = value
		}
	}
	return entries
}

func itemsOf(v reflect.Value) (items []reflect.Value) {
	if v.IsValid() {
		for _, item := range v.Seq2() {
			items = append(items, item)
		}
	}
	return items
}

func itemAt(items []reflect.Value, i int) reflect.Value {
	if i < len(items) {
		return items[i]
	}
	return reflect.Value{}
}
