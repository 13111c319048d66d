package handlers

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/store"
)

// idle lets the routes be made. None is called.
type idle struct {
	Backend
	fleet *fleet.Fleet
}

func (i idle) Fleet() *fleet.Fleet { return i.fleet }

func TestTheManualHasEveryRouteAndNoOther(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	db, stored, err := store.Open(filepath.Join(t.TempDir(), store.FileName))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	empty, err := fleet.Open(db, stored)
	if err != nil {
		t.Fatal(err)
	}
	routes := New(idle{fleet: empty}).(*http.ServeMux)
	for _, found := range regexp.MustCompile("`((GET|POST) (/[^`]*))`").FindAllStringSubmatch(string(manual), -1) {
		if _, pattern := routes.Handler(httptest.NewRequestWithContext(t.Context(), found[2], found[3], nil)); pattern != found[1] {
			t.Errorf("docs/api.md has %s, which is no route", found[1])
		}
	}
	sources, _ := filepath.Glob("*.go")
	for _, path := range append(sources, "../routes.go") {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range regexp.MustCompile(`"((GET|POST) /[^"]*)"`).FindAllStringSubmatch(string(source), -1) {
			if !strings.Contains(string(manual), "`"+found[1]) {
				t.Errorf("docs/api.md lacks %s", found[1])
			}
		}
	}
}
