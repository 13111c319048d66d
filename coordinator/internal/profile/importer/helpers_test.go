package importer_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/coordinator/internal/profile/tripleo/heat"
	"github.com/muster/muster/internal/cluster"
)

// files takes names and contents in turn. A name's stem is its Ansible group.
func files(namesAndContents ...string) []importer.File {
	var list []importer.File
	for i := 0; i < len(namesAndContents); i += 2 {
		group, _, _ := strings.Cut(namesAndContents[i], ".")
		list = append(list, importer.File{Name: namesAndContents[i], Data: []byte(namesAndContents[i+1]), Group: group})
	}
	return list
}

func tripleO(list []importer.File) (importer.Result, error) {
	return heat.Import("overcloud", list)
}

type importFunc func([]importer.File) (importer.Result, error)

type imported struct {
	*testing.T
	importer.Result
}

// run demands an import that is valid but for its placeholders.
func run(t *testing.T, from importFunc, list []importer.File) imported {
	t.Helper()
	result, err := from(list)
	if err != nil {
		t.Fatal(err)
	}
	i := imported{t, result}
	if got := len(i.placeholders()); got != result.Placeholders {
		t.Errorf("there are %d placeholders, and the result says %d", got, result.Placeholders)
	}
	return i
}

func (i imported) placeholders() (paths []string) {
	i.Helper()
	var found *cluster.Error
	if _, err := cluster.Parse("out", i.File); !errors.As(err, &found) || !found.OnlyPlaceholders() {
		i.Fatalf("want only placeholders, got %v in:\n%s", err, i.File)
	}
	for _, p := range found.Problems {
		paths = append(paths, p.Path)
	}
	return paths
}

// spec fills in the placeholders as an operator would: with the given keys and values, or else with a word.
func (i imported) spec(filled ...string) *cluster.Spec {
	i.Helper()
	file := strings.NewReplacer(append(filled, ": "+cluster.Placeholder, ": filled")...).Replace(string(i.File))
	spec, err := cluster.Parse("out", []byte(file))
	if err != nil {
		i.Fatalf("%v in:\n%s", err, file)
	}
	return spec
}

func (i imported) notes(parts ...string) {
	i.Helper()
	contains(i.T, strings.Join(i.Notes, "\n"), parts...)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// is compares values as they print, with a space between each.
func is(t *testing.T, want string, got ...any) {
	t.Helper()
	if text := strings.TrimSuffix(fmt.Sprintln(got...), "\n"); text != want {
		t.Errorf("\ngot  %s\nwant %s", text, want)
	}
}

// nodes gives each node's name, then its fixed addresses in the order of the networks.
func nodes(spec *cluster.Spec) string {
	var lines []string
	for _, node := range spec.Nodes() {
		line := node.Name
		for _, network := range spec.Networks {
			if address := node.FixedIP(network.Name); address.IsValid() {
				line += " " + address.String()
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

func networks(spec *cluster.Spec) string {
	var lines []string
	for _, n := range spec.Networks {
		line := n.Name + " " + n.CIDR.String()
		if n.GatewayIP != (netip.Addr{}) {
			line += " via " + n.GatewayIP.String()
		}
		if n.VLAN != 0 {
			line += fmt.Sprint(" vlan ", n.VLAN)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}
