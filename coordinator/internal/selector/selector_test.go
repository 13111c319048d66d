package selector

import (
	"strings"
	"testing"

	"github.com/muster/muster/pkg/client"
)

var (
	labels = map[string]map[string]string{"Master": {"team": "ops"}, "Worker": {"team": "apps", "ssd": ""}}
	nodes  = []client.Node{{Name: "m", Role: "Master", Phase: client.Ready}, {Name: "w", Role: "Worker", Phase: client.Ready},
		{Name: "x", Role: "Worker", Phase: client.Failed}}
)

func TestPick(t *testing.T) {
	for _, c := range []struct {
		s    Selector
		want string
	}{
		{Selector{}, "mwx"},
		{Selector{Roles: []string{"worker"}}, "wx"},
		{Selector{Roles: []string{"Worker"}, Phases: []string{"ready", "booting"}}, "w"},
		{Selector{Names: []string{"x", "m"}}, "mx"},
		{Selector{Labels: []string{"ssd"}}, "wx"},
		{Selector{Labels: []string{"team=ops"}}, "m"},
		{Selector{Labels: []string{"team!=ops"}}, "wx"},
		{Selector{Labels: []string{"ssd!=yes"}}, "mwx"},
		{Selector{Labels: []string{"team=ops", "ssd"}}, ""},
	} {
		got := ""
		for _, n := range c.s.Pick(nodes, labels) {
			got += n.Name
		}
		if err := c.s.Check(labels); got != c.want || err != nil {
			t.Errorf("%+v picks %q (%v), want %q", c.s, got, err, c.want)
		}
	}
}

func TestMistakesAreRefused(t *testing.T) {
	for says, s := range map[string]Selector{
		`no role "Wroker": the roles are Master, Worker`: {Roles: []string{"Wroker"}},
		`no phase "up": the phases are planned`:          {Phases: []string{"up"}},
		`no role has the label "taem"`:                   {Labels: []string{"taem!=ops"}},
	} {
		if err := s.Check(labels); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%+v: got %v, want %s", s, err, says)
		}
	}
}
