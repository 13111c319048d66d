package handlers

import (
	"github.com/muster/muster/coordinator/internal/manager/backups"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/state/statetest"
	"github.com/muster/muster/coordinator/internal/store"
)

func TestTheManualHasEveryRouteAndNoOther(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	routes := New(&Daemon{Backups: &backups.Manager{}, State: statetest.Open(t, store.Contents{})}).routes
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
