package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"testing"
)

// fillFiles puts contents in every []byte that v can hold, and returns how many there are.
func fillFiles(v reflect.Value, contents []byte) (count int) {
	switch t := v.Type(); {
	case !v.CanSet():
	case t == reflect.TypeFor[[]byte]():
		v.SetBytes(contents)
		return 1
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			count += fillFiles(v.Field(i), contents)
		}
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		item := reflect.New(t.Elem())
		count = fillFiles(item.Elem(), contents)
		switch {
		case count == 0:
		case t.Kind() == reflect.Pointer:
			v.Set(item)
		case t.Kind() == reflect.Slice:
			v.Set(reflect.Append(v, item.Elem()))
		default:
			v.Set(reflect.MakeMap(t))
			v.SetMapIndex(reflect.Zero(t.Key()), item.Elem())
		}
	}
	return count
}

func withFiles(contents []byte) *Assignment {
	a := &Assignment{Role: `"<\"é`}
	fillFiles(reflect.ValueOf(a).Elem(), contents)
	return a
}

func TestAFileMapperReachesEveryFileAndLeavesTheOriginal(t *testing.T) {
	original := withFiles([]byte("old"))
	mapped := FileMapper(func([]byte) []byte { return []byte("new") }).Assignment(original)
	if !reflect.DeepEqual(mapped, withFiles([]byte("new"))) || !reflect.DeepEqual(original, withFiles([]byte("old"))) {
		t.Errorf("got %+v from %+v", mapped, original)
	}
}

// Assignment ids and versions are hashes of this encoding.
func TestEncodeWritesWhatAJSONEncoderDoes(t *testing.T) {
	for _, contents := range [][]byte{nil, {}, {0xff}, {1, 2}, bytes.Repeat([]byte{0xfb, 0xff, 0}, 5000)} {
		a := withFiles(contents)
		a.Files["other"], a.Files["another"] = []byte("other"), []byte("yet another")
		for _, v := range []interface{ Encode(io.Writer) error }{a, Down{Assignment: a, AssignmentID: 7, Chain: [][]byte{contents}}} {
			var got, want bytes.Buffer
			if err := errors.Join(v.Encode(&got), json.NewEncoder(&want).Encode(v)); err != nil || got.String() != want.String() {
				t.Errorf("got %.500s (%v), want %.500s", &got, err, &want)
			}
		}
	}
}
