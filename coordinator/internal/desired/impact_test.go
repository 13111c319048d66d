package desired

import (
	"fmt"
	"testing"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/pkg/client"
	"github.com/muster/muster/test/ignitiontest"
)

func configured(t *testing.T, from State, word, roles string) State {
	config := []byte(ignitiontest.Config{
		Files: map[string]string{"/etc/app.env": word, "/etc/same": "same"},
		Units: map[string]string{
			"app.service": ignitiontest.Service("EnvironmentFile=/etc/app.env"), "other.service": ignitiontest.Service(),
		},
	}.JSON("3.2.0"))
	bundle := after(t, State{}, roles).Bundle
	bundle.Files = map[setting.File][]byte{"w.ign": config, "daemon.json": []byte(word)}
	return from.With(bundle)
}

// runningOn puts the nodes of a State's last role on its settings.
func runningOn(t *testing.T, s State) map[string]Running {
	role := &s.Spec().Roles[len(s.Spec().Roles)-1]
	template := templateOf(t, s, role)
	running := map[string]Running{}
	for _, node := range s.Nodes() {
		if node.Role == role {
			running[node.Name] = Running{Template: template, InService: true}
		}
	}
	return running
}

func TestAPlanNamesTheNodesPathsAndUnitsThatItTouches(t *testing.T) {
	own := func(rest string) string { return "{name: w, count: 2, ignition: {file: w.ign}, " + rest + "}" }
	const (
		both    = "[demo-w-0 demo-w-1]"
		changed = "[{/etc/app.env new contents}] [{app.service restarts}]"
		served  = "{name: b, kind: bootstrap, count: 1, serve: {worker: w.ign}}, {name: w, kind: worker, count: 2}"
		docker  = "{name: w, count: 2, runtime: {name: docker, configFile: daemon.json}}"
		remote  = "{name: w, count: 2, ignition: {url: 'http://a.test/'}}"
		idle    = "{name: w, count: 0, ignition: {file: w.ign}}"
	)
	for name, test := range map[string]struct{ from, word, to, want string }{
		"its own config":       {own(""), "two", own(""), "[{w " + both + " true " + changed + " }]"},
		"a served config":      {served, "two", served, "[{w " + both + " true " + changed + " }]"},
		"a role with no nodes": {idle, "two", idle, "[{w [] false " + changed + " }]"},
		"packages":             {own(""), "one", own("packages: [a]"), "[{w " + both + " true [] [] }]"},
		"ports":                {own(""), "one", own("ports: [80]"), "[{w " + both + " false [] [] }]"},
		"the inventory alone":  {own(""), "one", own("inventory: {vars: {a: 1}}"), "[]"},
		"the runtime's config": {docker, "two", docker, "[{w " + both + " true [] [{docker.service restarts}] }]"},
		"another server's":     {own(""), "one", remote, "[{w " + both + " true [] [] " + unreadConfig + "}]"},
	} {
		from := configured(t, State{}, "one", test.from)
		impacts, err := impactsOf(from, configured(t, from, test.word, test.to), runningOn(t, from))
		if got := fmt.Sprint(impacts); err != nil || got != test.want {
			t.Errorf("%s:\ngot  %s, %v\nwant %s", name, got, err, test.want)
		}
	}
}

func TestGoingBackTouchesOnlyTheNodesThatHadTheirTurn(t *testing.T) {
	const roles = "{name: w, count: 2, ignition: {file: w.ign}}"
	first := configured(t, State{}, "one", roles)
	second := configured(t, first, "two", roles)
	running := runningOn(t, first)
	running["demo-w-1"] = runningOn(t, second)["demo-w-1"]
	impacts, err := impactsOf(second, configured(t, second, "one", roles), running)
	if err != nil || len(impacts) != 1 || fmt.Sprint(impacts[0].Nodes) != "[demo-w-1]" {
		t.Errorf("got %v, %v", impacts, err)
	}
}

func impactsOf(from, to State, running map[string]Running) ([]client.Impact, error) {
	next, err := Compile(to, nil)
	if err != nil {
		return nil, err
	}
	return Impacts(from, to, next, running), nil
}
