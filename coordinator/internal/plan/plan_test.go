package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/pkg/client"
)

var (
	network = Key{"network", "n"}
	port    = Key{"port", "p"}
	server  = Key{Server, "s"}
)

func wanted(cidr, image string) []Resource {
	return []Resource{
		{Key: server, Fields: []Field{{Name: "image", Value: image, Fixed: true}, {Name: "ports", Refs: []Key{port}}}},
		{Key: port, Fields: []Field{{Name: "network", Refs: []Key{network}, Fixed: true}}},
		{Key: network, Fields: []Field{{Name: "cidr", Value: cidr, Fixed: true}}},
	}
}

func existing() []Resource {
	return []Resource{
		{Key: network, ID: "n1", Fields: []Field{{Name: "cidr", Value: "a"}, {Name: "mtu", Value: "1450"}}},
		{Key: port, ID: "p1", Needs: []Key{network}, Fields: []Field{{Name: "network", Value: "n1"}}},
		{Key: server, ID: "s1", Precious: true, Needs: []Key{port}, Fields: []Field{{Name: "image", Value: "i"}, {Name: "ports", Value: "p1"}}},
	}
}

func changed(edit func(resources []Resource) []Resource) []Resource { return edit(existing()) }

func TestDiffAndOrder(t *testing.T) {
	for name, test := range map[string]struct {
		wanted, existing []Resource
		// tasks has, for each task, those that it waits for. A star marks a destructive one.
		tasks []string
	}{
		"a field that only the cloud has is no change": {wanted("a", "i"), existing(), nil},
		"from nothing": {wanted("a", "i"), nil,
			[]string{"create server s < create port p", "create port p < create network n", "create network n"}},
		"to nothing": {nil, existing(),
			[]string{"delete network n < delete port p", "delete port p < delete server s*", "delete server s*"}},
		"a fixed field": {wanted("a", "j"), existing(), []string{"delete server s*", "create server s* < delete server s*"}},
		"a deleted port is mended in place": {wanted("a", "i"), slices.Delete(existing(), 1, 2),
			[]string{"update server s < create port p", "create port p"}},
		"a replacement reaches what refers to it": {wanted("b", "i"), existing(), []string{
			"update server s < create port p", "delete port p", "create port p < delete port p < create network n",
			"delete network n < delete port p", "create network n < delete network n"}},
		"what a server holds changes once it has gone": {
			[]Resource{wanted("a", "j")[0], {Key: port, Fields: []Field{{Name: "network", Value: "other"}}}}, existing()[1:],
			[]string{"delete server s*", "create server s* < delete server s* < update port p", "update port p < delete server s*"}},
		"a duplicate goes, and the first stays": {wanted("a", "i"), append(existing(), Resource{Key: server, ID: "s2"}), []string{"delete server s"}},
		"an unfinished server is waited for": {wanted("a", "i"),
			changed(func(r []Resource) []Resource { r[2].Unfinished = "building"; return r }), []string{"update server s"}},
		"a broken server that never ran": {wanted("a", "i"),
			changed(func(r []Resource) []Resource { r[2].Broken, r[2].Precious = "error", false; return r }),
			[]string{"delete server s", "create server s < delete server s"}},
		"what is dropped is let go of first": {[]Resource{{Key: port, Fields: []Field{{Name: "network", Value: "other"}}}}, existing()[:2],
			[]string{"update port p", "delete network n < update port p"}},
	} {
		t.Run(name, func(t *testing.T) {
			tasks, err := Tasks(Diff(test.wanted, test.existing, nil))
			if err != nil {
				t.Fatal(err)
			}
			label := func(task Task) string {
				return fmt.Sprint(task.Action, " ", task.Key, map[bool]string{true: "*"}[task.Destructive])
			}
			var got []string
			for _, task := range tasks {
				line := label(task)
				for _, first := range task.After {
					line += " < " + label(tasks[first])
				}
				got = append(got, line)
			}
			if diff := cmp.Diff(test.tasks, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestChangesSayWhy(t *testing.T) {
	change := Diff(wanted("a", "j"), existing(), nil)[0]
	if want := []client.FieldChange{{Name: "image", From: "i", To: "j", Replaces: true}}; change.Reason != "image cannot change in place" || !slices.Equal(change.Fields, want) {
		t.Errorf("got %+v", change)
	}
	change = Diff(wanted("a", "i"), existing()[:2], map[Key]string{server: "s1"})[0]
	if change.Reason != "was s1, which is gone" {
		t.Errorf("got %+v", change)
	}
}

func TestCycleIsRefused(t *testing.T) {
	_, err := Tasks(Diff([]Resource{{Key: port, Fields: []Field{{Refs: []Key{server}}}}, {Key: server, Fields: []Field{{Refs: []Key{port}}}}}, nil, nil))
	if err == nil || !strings.Contains(err.Error(), "waits for itself") {
		t.Errorf("got %v", err)
	}
}
