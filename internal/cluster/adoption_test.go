package cluster

import (
	"fmt"
	"strings"
	"testing"
)

func adoptingFile(provider, roles string) []byte {
	return fmt.Appendf(nil, "apiVersion: muster/v1\nname: demo\ndomain: example.test\nprovider: {%s: {}}\ncoordinator: {address: 127.10.1.1}\n"+
		"networks: [{name: ctlplane, cidr: 127.10.1.0/24}]\nroles: [%s]\n", provider, roles)
}

func TestProvidersAreNeverToldOfAdoptedServers(t *testing.T) {
	spec, err := Parse("f", adoptingFile("process", "{name: a, count: 1, adopted: [z, y]}, {name: b, count: 0, adopted: [x]}, {name: c, count: 1}"))
	if err != nil {
		t.Fatal(err)
	}
	names := func(nodes []Node) (list string) {
		for _, node := range nodes {
			list += fmt.Sprintf("%s:%t ", node.Name, node.Adopted())
		}
		return list
	}
	if got := names(spec.Nodes()); got != "demo-a-0:false demo-c-0:false " {
		t.Errorf("Nodes: %s", got)
	}
	if got := names(spec.AllNodes()); got != "y:true z:true demo-a-0:false x:true demo-c-0:false " {
		t.Errorf("AllNodes: %s", got)
	}
}

func TestMistakesInAdoption(t *testing.T) {
	for _, test := range [][3]string{
		{"none", "{name: a, count: 1}", "count: the provider none makes no servers"},
		{"none", "{name: a, count: 0, adopted: [Old_1]}", `adopted[0]: "Old_1" is not a host name`},
		{"none", "{name: a, count: 0, adopted: [old.example.test]}", `write "old"`},
		{"none", "{name: a, count: 0, adopted: [old]}, {name: b, count: 0, adopted: [old]}", "is adopted into role a already"},
		{"none", "{name: a, kind: bootstrap, count: 0, adopted: [old]}", "adopt the server into another role"},
		{"none", "{name: a, count: 0, adoptedSteps: [storage]}", `cannot run "storage"`},
		{"process", "{name: a, count: 1, adopted: [demo-a-0]}", "a server that muster makes for role a"},
	} {
		if _, err := Parse("f", adoptingFile(test[0], test[1])); err == nil || !strings.Contains(err.Error(), test[2]) {
			t.Errorf("%s: got %v, want %s", test[1], err, test[2])
		}
	}
}
