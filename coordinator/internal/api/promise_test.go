package api

import (
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/pkg/client"
)

func jsonFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			fields[key] = field.Type
		}
	}
	return fields
}

func checkPromise(t *testing.T, path string, promised, served reflect.Type) {
	switch {
	case promised == served:
	case served == nil || promised.Kind() != served.Kind():
		t.Errorf("%s is promised as %v, and the daemon has %v", path, promised, served)
	case promised.Kind() == reflect.Struct:
		for key, field := range jsonFields(promised) {
			checkPromise(t, path+"."+key, field, jsonFields(served)[key])
		}
	case promised.Kind() == reflect.Slice || promised.Kind() == reflect.Pointer || promised.Kind() == reflect.Map:
		checkPromise(t, path, promised.Elem(), served.Elem())
	}
}

func TestTheDaemonHasEveryFieldThatTheClientPromises(t *testing.T) {
	for _, pair := range [][2]any{
		{client.Status{}, fleet.Status{}}, {client.PlanRequest{}, PlanRequest{}}, {client.Plan{}, Plan{}}, {client.Approval{}, Approval{}}, {client.Event{}, events.Event{}},
	} {
		promised := reflect.TypeOf(pair[0])
		checkPromise(t, promised.Name(), promised, reflect.TypeOf(pair[1]))
	}
}
