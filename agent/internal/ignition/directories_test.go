package ignition_test

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition"
)

const overwrite = `, "overwrite": true`

var (
	appAsFile      = configOf([]string{fileEntry("/etc/app", "file", "")}, nil, nil)
	appAsDirectory = configOf([]string{fileEntry("/etc/app/main.conf", "1", overwrite), fileEntry("/etc/app/sub/more", "2", "")}, nil, nil)
)

// killedAt calls do with a context that ends its goroutine at the nth write, and says whether do returned.
func killedAt(t *testing.T, n int, do func(context.Context)) (finished bool) {
	var group sync.WaitGroup
	group.Go(func() {
		do(fatal{t.Context(), new(n)})
		finished = true
	})
	group.Wait()
	return finished
}

// dropFromRecord takes keys out of a JSON file of the agent's, to give what an earlier agent wrote.
func dropFromRecord(t *testing.T, root, file string, keys ...string) {
	t.Helper()
	name := root + "/var/lib/muster-agent/" + file
	data, err := os.ReadFile(name)
	must(t, err)
	var record map[string]json.RawMessage
	must(t, json.Unmarshal(data, &record))
	for _, key := range keys {
		if record[key] == nil {
			t.Fatalf("%s has no key %s", file, key)
		}
		delete(record, key)
	}
	data, err = json.Marshal(record)
	must(t, err)
	must(t, os.WriteFile(name, data, 0o600))
}

func TestOverwriteSparesADirectoryWithOthersData(t *testing.T) {
	useMemory(t)
	for _, config := range []string{
		configOf([]string{fileEntry("/etc/app", "file", overwrite)}, nil, nil),
		configOf(nil, []string{`{"path": "/etc/app", "target": "/srv", "overwrite": true}`}, nil),
		`{"ignition": {"version": "2.2.0"}, "storage": {"files": [{"filesystem": "root", "path": "/etc/app"}]}}`,
		appAsFile,
	} {
		for _, theirs := range []string{"/etc/app/db", "/etc/app/sub/db", "/etc/app/spool/"} {
			for _, held := range []bool{false, true} {
				root := t.TempDir()
				options := ignition.Options{Host: host.NewProcess(root, nil), Hold: held}
				_, err := applyOn(t.Context(), appAsDirectory, options)
				must(t, err)
				fill(t, root, map[string]string{theirs: "rows"})
				before := snapshot(t, root, identity)
				_, err = applyOn(t.Context(), config, options)
				if want := "holds " + strings.TrimSuffix(theirs, "/") + ", which no config made"; err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%s gave %v, want %q", config, err, want)
				}
				if diff := cmp.Diff(before, snapshot(t, root, identity)); diff != "" {
					t.Errorf("%s wrote: %s", config, diff)
				}
			}
		}
	}
}

func TestAnEmptyDirectoryOfTheImageNeedsOverwrite(t *testing.T) {
	root := newRoot(t, map[string]string{"/etc/app/": ""})
	if _, err := apply(t.Context(), root, appAsFile); err == nil || !strings.Contains(err.Error(), "a different directory is there") {
		t.Errorf("error = %v, want a conflict", err)
	}
}

func TestADirectoryThatAConfigMadeGivesWayWhereverItIsKilled(t *testing.T) {
	useMemory(t)
	for _, held := range []bool{false, true} {
		for n, finished := 0, false; !finished; n++ {
			root := t.TempDir()
			options := ignition.Options{Host: host.NewProcess(root, nil), Hold: held}
			_, err := applyOn(t.Context(), appAsDirectory, options)
			must(t, err)
			finished = killedAt(t, n, func(ctx context.Context) { _, _ = applyOn(ctx, appAsFile, options) })
			_, err = applyOn(t.Context(), appAsFile, options)
			must(t, err)
			if diff := cmp.Diff(map[string]string{"/etc/app": "0644 file"}, contentsOf(t, root)); diff != "" {
				t.Fatalf("killed at write %d and resumed: %s", n, diff)
			}
		}
	}
}

func TestAPathChangesItsKindBackAndForth(t *testing.T) {
	h := host.NewProcess(t.TempDir(), nil)
	asLink := configOf([]string{fileEntry("/etc/app/main.conf", "1", "")}, []string{`{"path": "/etc/app", "target": "/srv"}`}, nil)
	// Only spec 2 allows a path through the config's own link.
	asLink = strings.NewReplacer("3.3.0", "2.2.0", `"path"`, `"filesystem": "root", "path"`).Replace(asLink)
	for _, c := range []struct{ config, want string }{
		{appAsFile, "0644 file"}, {appAsDirectory, "0755/"}, {appAsFile, "0644 file"}, {appAsDirectory, "0755/"},
		{configOf(nil, nil, nil), "0755/"}, {configOf([]string{`{"path": "/etc/app"}`}, nil, nil), "0644 "},
		{appAsDirectory, "0755/"}, {asLink, "-> /srv"},
	} {
		hold(t.Context(), t, h, c.config)
		expect(t, h.Root(), map[string]string{"/etc/app": c.want})
	}
}

func TestADirectoryThatAnEarlierAgentMadeGivesWay(t *testing.T) {
	h := host.NewProcess(t.TempDir(), nil)
	hold(t.Context(), t, h, appAsDirectory)
	dropFromRecord(t, h.Root(), "ignition.json", "directories")
	hold(t.Context(), t, h, appAsFile)
	expect(t, h.Root(), map[string]string{"/etc/app": "0644 file"})
}

// meddler is a context that does something before each write.
type meddler struct {
	context.Context
	meddle func()
}

func (m meddler) Err() error {
	m.meddle()
	return nil
}

func TestDataThatArrivesAfterTheCheckIsNotDeleted(t *testing.T) {
	root := newRoot(t, map[string]string{"/etc/app/": ""})
	late := meddler{t.Context(), func() { _ = os.WriteFile(root+"/etc/app/db", []byte("rows"), 0o600) }}
	if _, err := apply(late, root, configOf([]string{fileEntry("/etc/app", "file", overwrite)}, nil, nil)); err == nil {
		t.Error("the config was applied")
	}
	expect(t, root, map[string]string{"/etc/app/db": "0600 rows"})
}
