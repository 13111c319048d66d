package release

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/google/renameio/v2"
	"github.com/muster/muster/internal/version"
	"github.com/muster/muster/internal/wire"
)

func put(t *testing.T, path, contents string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := renameio.WriteFile(path, []byte(contents), 0o700); err != nil {
		t.Fatal(err)
	}
	return digestOf([]byte(contents))
}

func agentScript(version string) string {
	return "#!/bin/sh\necho muster-agent version " + version + "\n"
}

func open(t *testing.T, state, source string) *Offer {
	t.Helper()
	o, err := Open(t.Context(), state, source)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func get(t *testing.T, o *Offer, digest string) (int, string) {
	answer := httptest.NewRecorder()
	o.Serve(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/file", nil), digest)
	return answer.Code, answer.Body.String()
}

func TestPackagedRelease(t *testing.T) {
	prefix := t.TempDir()
	muster, dir := prefix+"/bin/muster", prefix+"/lib/muster/agent"
	if got := Beside(muster); got != prefix+"/bin/muster-agent" {
		t.Errorf("with no packages the source is %s", got)
	}
	put(t, dir+"/VERSION", "1.2.0\n")
	want := Release{Version: "1.2.0", Level: wire.Level, Files: map[string]Files{
		"amd64": {put(t, dir+"/amd64/muster-agent", "a"), put(t, dir+"/amd64/muster-agent.rpm", "b"), put(t, dir+"/amd64/muster-agent.deb", "c")},
		"arm64": {Binary: put(t, dir+"/arm64/muster-agent", "d")},
	}}
	state := t.TempDir()
	o := open(t, state, Beside(muster))
	if diff := cmp.Diff(want, o.Current()); diff != "" {
		t.Fatal(diff)
	}
	if code, body := get(t, o, want.Files["amd64"].Deb); code != http.StatusOK || body != "c" {
		t.Errorf("the deb is %d %q", code, body)
	}
	for _, name := range []string{"", "../" + indexName, strings.Repeat("0", 64)} {
		if code, _ := get(t, o, name); code != http.StatusNotFound {
			t.Errorf("%q gives %d", name, code)
		}
	}

	put(t, o.path(want.Files["amd64"].RPM), "rot")
	if err := o.Check(want); err == nil || !strings.Contains(err.Error(), want.Files["amd64"].RPM+" is damaged") {
		t.Errorf("Check = %v", err)
	}
	if err := open(t, state, dir).Check(want); err != nil {
		t.Errorf("after a restart: %v", err)
	}
}

func TestInstallingChangesNothingUntilChosen(t *testing.T) {
	state, agent := t.TempDir(), t.TempDir()+"/muster-agent"
	first := put(t, agent, agentScript("1"))
	o := open(t, state, agent)
	if o.Executable() != agent {
		t.Errorf("process nodes run %s, want the installed file", o.Executable())
	}
	put(t, agent, agentScript("2"))
	for _, o := range []*Offer{o, open(t, state, agent)} {
		if got := o.Current(); got.Version != "1" || got.Files[runtime.GOARCH].Binary != first || o.Executable() != o.path(first) {
			t.Errorf("the current release is %v, run as %s", got, o.Executable())
		}
	}

	o = open(t, state, agent)
	if err := o.Choose(o.Installed()); err != nil {
		t.Fatal(err)
	}
	o = open(t, state, agent)
	if _, body := get(t, o, first); o.Current().Version != "2" || len(o.All()) != 2 || body != agentScript("1") {
		t.Errorf("the current release is %v of %v, and the first is %q", o.Current(), o.All(), body)
	}
}

func TestAnIndexWithoutLevels(t *testing.T) {
	for agentVersion, want := range map[string]int{"0.1.0": 0, version.Version: wire.Level} {
		state, agent := t.TempDir(), t.TempDir()+"/muster-agent"
		release := fmt.Sprintf(`{"version": %q, "files": {%q: {"binary": %q}}}`, agentVersion, runtime.GOARCH, put(t, agent, agentScript(agentVersion)))
		put(t, filepath.Join(state, indexName), fmt.Sprintf(`{"version": 1, "current": %s, "releases": [%[1]s]}`, release))
		o := open(t, state, agent)
		if o.Current().Level != want || o.Installed().Level != want || len(o.All()) != 1 {
			t.Errorf("%s: the current release is %v of %v, want level %d", agentVersion, o.Current(), o.All(), want)
		}
	}
}

func TestAnIndexThatCannotBeOpenedIsNotCalledDamaged(t *testing.T) {
	state := t.TempDir()
	put(t, filepath.Join(state, indexName, "file"), "")
	_, err := Stored(state)
	if err == nil || !strings.Contains(err.Error(), indexName) || strings.Contains(err.Error(), "remove") {
		t.Errorf("error = %v, want the file named, and no advice to remove it", err)
	}
}

func TestRefusals(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"put muster-agent beside muster": {},
		"is not a muster-agent":          {"source": "#!/bin/sh\necho hello\n"},
		"runs on this machine":           {"source": "not a program"},
		"lib/muster/agent":               {"source/other": ""},
		"holds no version":               {"source/VERSION": "1 2"},
		"has no muster-agent":            {"source/VERSION": "1", "source/amd64/muster-agent.rpm": ""},
		"run a newer muster":             {indexName: `{"version": 2}`},
		"remove it":                      {indexName: `{`},
	} {
		dir := t.TempDir()
		for name, contents := range files {
			put(t, filepath.Join(dir, name), contents)
		}
		if _, err := Open(t.Context(), dir, dir+"/source"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}
