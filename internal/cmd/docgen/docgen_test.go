package main

import (
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestOnlyGeneratedPartsAreRewritten(t *testing.T) {
	const stale, current = "Mine.\n<!-- make docs: a -->\nold\n<!-- end -->\nMine too.\n", "Mine.\n<!-- make docs: a -->\n\n$1 new\n\n<!-- end -->\nMine too.\n"
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, []byte(stale), 0o600); err != nil {
		t.Fatal(err)
	}
	render := func(page string) (string, error) { return withParts(page, map[string]string{"a": "$1 new\n"}) }
	for _, step := range []struct {
		write, fails bool
		leaves       string
	}{{false, true, stale}, {true, false, current}, {false, false, current}} {
		err := keepCurrent(path, step.write, render)
		if got, _ := os.ReadFile(path); string(got) != step.leaves || step.fails != (err != nil && strings.Contains(err.Error(), "run make docs")) {
			t.Errorf("%+v: got %q, %v", step, got, err)
		}
	}
	for _, parts := range []map[string]string{{}, {"a": "x", "b": "y"}} {
		if _, err := withParts(stale, parts); err == nil {
			t.Errorf("a page with the one part a took %v", parts)
		}
	}
}

type sample struct {
	// URL is a URL for Ignition. Not with File or CAFile. File by file, `File` and /etc/File stay. CAFile, too.
	URL string `json:"url"`
	// File and Ignition share a comment.
	File     string     `json:"file"`
	Ignition string     `json:"ignition"`
	CAFile   netip.Addr `json:"caFile"` // not a doc comment
}

func TestCommentsBecomeMeanings(t *testing.T) {
	s, err := readKeys(reflect.TypeFor[sample](), ".")
	if want := "`url` is a URL for Ignition. Not with `file` or `caFile`. File by file, `File` and /etc/File stay. `caFile`, too."; s.keys[0].meaning != want {
		t.Errorf("got  %s\nwant %s", s.keys[0].meaning, want)
	}
	if err == nil || strings.Count(err.Error(), "needs a doc comment") != 2 {
		t.Fatalf("two keys have no comment, and the error is %v", err)
	}
	if !strings.Contains(err.Error(), "sample.Ignition") || !strings.Contains(err.Error(), "sample.CAFile") {
		t.Errorf("the error does not name both keys: %v", err)
	}
}
