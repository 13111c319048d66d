package desired

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/pkg/client"
)

const (
	worker  = "{name: w, kind: worker, count: 1}"
	serving = "{name: b, kind: bootstrap, count: %d, serve: {worker: w.ign}}, " + worker
	foreign = "{name: b, kind: bootstrap, count: %d}, " + worker
)

// after applies each list of roles in turn.
func after(t *testing.T, s State, roles ...string) State {
	t.Helper()
	for _, list := range roles {
		spec, err := cluster.Parse("test", fmt.Appendf(nil,
			"{apiVersion: muster/v1, name: demo, provider: {process: {}}, networks: [{name: n, cidr: 127.1.0.0/24}], roles: [%s]}", list))
		if err != nil {
			t.Fatal(err)
		}
		s = s.With(&cluster.Bundle{Spec: *spec, Files: map[setting.File][]byte{"w.ign": []byte("served"), "own.ign": []byte("own")}})
	}
	return s
}

func TestWhereAWorkerGetsItsConfig(t *testing.T) {
	f := fmt.Sprintf
	for name, test := range map[string]struct {
		history []string
		source  string
	}{
		"never a bootstrap role":        {[]string{worker}, "no step"},
		"muster's endpoint":             {[]string{f(serving, 1)}, "endpoint, checked"},
		"count 0":                       {[]string{f(serving, 1), f(serving, 0)}, "served, checked"},
		"count 0, and serve left out":   {[]string{f(serving, 1), f(foreign, 0)}, "served, checked"},
		"the role removed":              {[]string{f(serving, 1), worker, worker}, "served, checked"},
		"another's endpoint":            {[]string{f(serving, 1), f(foreign, 1)}, "endpoint"},
		"another's endpoint, now gone":  {[]string{f(foreign, 1), f(foreign, 0)}, "endpoint, refused"},
		"and its role removed":          {[]string{f(foreign, 1), worker}, "endpoint, refused"},
		"its own file may be a pointer": {[]string{f(serving, 1), "{name: w, kind: worker, count: 1, ignition: {file: own.ign}}"}, "own, or served"},
		"its own file beats the server": {[]string{f(serving, 1) + ", {name: x, kind: worker, count: 1, ignition: {file: own.ign}}"}, "own"},
	} {
		s := after(t, State{}, test.history...)
		roles := s.Spec().Roles
		got := "no step"
		if source := s.ignition(&roles[len(roles)-1]); source != nil {
			if got = string(source.Config); source.Endpoint != nil {
				got += "endpoint"
			}
			if source.Stored != nil {
				got += ", or " + string(source.Stored.Config)
			}
			if source.Served != "" {
				got += ", checked"
			}
		}
		if s.CheckSources([]plan.Change{{Action: plan.Create, Key: plan.Key{Kind: plan.Server, Name: "demo-w-0"}}}) != nil {
			got += ", refused"
		}
		if got != test.source || s.CheckSources(nil) != nil {
			t.Errorf("%s: got %q, want %q", name, got, test.source)
		}
	}
	if s := after(t, after(t, State{}, f(serving, 1)).Destroyed(), worker); s.HadBootstrap || len(s.Served) > 0 {
		t.Errorf("a destroyed cluster's bootstrap role lives on: %+v", s)
	}
}

func TestAssignmentHoldsNoOtherRolesFiles(t *testing.T) {
	s := after(t, State{}, fmt.Sprintf(serving, 1))
	template := templateOf(t, s, &s.Spec().Roles[1])
	if a := template.For(Particulars{Index: 2}); a.Serve != nil || len(a.Files) > 0 || a.Ignition.Config != nil || a.Index != 2 {
		t.Errorf("got %+v", a)
	}
	if template.ID(Particulars{Retries: 1}) == template.ID(Particulars{Marks: 1}) {
		t.Error("two assignments have one id")
	}
}

func TestSuccession(t *testing.T) {
	for roles, says := range map[string]string{
		"{name: w, kind: worker, count: 0}, {name: x, kind: worker, count: 1}": "",
		"{name: x, kind: worker, count: 1, hostnameFormat: 'demo-w-%index%'}":  "",
		"{name: w, kind: worker, count: 1, skipIndexes: [0]}":                  "",
		"{name: db, count: 1}":                                             "",
		"{name: x, kind: worker, count: 1}":                                "role w is gone and role x is new",
		"{name: w, kind: master, count: 1}":                                "change its kind",
		"{name: w, kind: worker, count: 1, hostnameFormat: 'new-%index%'}": "renamed to new-0",
	} {
		from := after(t, State{}, worker)
		if err := CheckSuccession(from, after(t, from, roles)); (err == nil) != (says == "") || !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("%s: got %v", roles, err)
		}
	}
}

func TestDifferences(t *testing.T) {
	from := after(t, State{}, worker+", {name: old, count: 0}")
	to := after(t, from, "{name: w, kind: worker, count: 2, ignition: {url: 'https://127.0.0.1/?token=secret'}}")
	changes := Differences(from, to)
	if len(changes) != 2 || changes[1].Action != plan.Delete {
		t.Fatalf("got %+v", changes)
	}
	if fields := changes[0].Fields; len(fields) != 2 || fields[0] != (client.FieldChange{Name: "count", From: "1", To: "2"}) ||
		fields[1].To != "https://127.0.0.1/(not shown)" {
		t.Errorf("got %+v", fields)
	}
	if changes := Differences(to, to); len(changes) > 0 {
		t.Errorf("got %+v", changes)
	}
}
