package main

import (
	"os/exec"
	"strings"
	"testing"
)

// What the agent links stays in the memory of every node.
func TestTheAgentLinksNothingThatOnlyTheCoordinatorNeeds(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, unwanted := range []string{
		"muster/pkg/", "muster/coordinator/", "muster/internal/cluster", "yaml", "x/crypto/ssh", "cobra/doc", "gophercloud", "bbolt",
	} {
		for linked := range strings.FieldsSeq(string(listing)) {
			if strings.Contains(linked, unwanted) {
				t.Errorf("the agent links %s", linked)
			}
		}
	}
}
