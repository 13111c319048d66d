package state

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/wire"
)

func TestFiles(t *testing.T) {
	root := t.TempDir()
	dir, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	value := "untouched"
	if err := dir.Load("x", &value); err != nil || value != "untouched" {
		t.Errorf("a missing file gave %q, %v", value, err)
	}
	if err := dir.Save("x", "secret"); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(root, wire.AgentStateDir, "x.json")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || dir.Load("x", &value) != nil || value != "secret" {
		t.Errorf("got %q from %v (%v)", value, info, err)
	}
	for contents, says := range map[string]string{`{"version": 2, "data": "x"}`: "has format 2", `{"vers`: "is damaged"} {
		if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := dir.Load("x", &value); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gave %v", contents, err)
		}
	}
}

func TestADamagedValueThatCanBeRebuiltCountsAsMissing(t *testing.T) {
	root := t.TempDir()
	dir, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	dir.Rebuildable("cache-")
	load := func(name, contents string) (value struct{ A, B int }, err error) {
		if err := os.WriteFile(filepath.Join(root, wire.AgentStateDir, name+".json"), []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
		err = dir.Load(name, &value)
		return value, err
	}
	for _, contents := range []string{"", "\x00\x00", `{"vers`, "{}", `{"version": 1}`, `{"version": 1, "data": {"A": 1, "B": "x"}}`} {
		if value, err := load("cache-x", contents); err != nil || value.A != 0 {
			t.Errorf("%q gave %v and %v, want nothing", contents, value, err)
		}
		if _, err := load("key", contents); err == nil || !strings.Contains(err.Error(), "is damaged") {
			t.Errorf("%q in a file that cannot be rebuilt gave %v", contents, err)
		}
	}
	if _, err := load("cache-x", `{"version": 2}`); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("a newer format gave %v", err)
	}
}
