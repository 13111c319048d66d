package report

import (
	"strings"
	"testing"

	"github.com/muster/muster/pkg/client"
)

func TestAReportHasNothingThatANodePrinted(t *testing.T) {
	files, err := Redact(strings.NewReplacer("known", "(hidden)").Replace, map[string]any{"all.json": []any{
		client.Event{Message: "its drain hook ran on a, with exit status 0", Output: "printed"},
		client.Event{Message: "its join hook ran on a, with exit status 0: printed"},
		client.Rollout{Message: "its leave hook failed on a: exit status 1\n    printed"},
		client.Node{Reason: "it quotes known"},
	}})
	got := files["all.json"]
	if err != nil || strings.Contains(got, "printed") || strings.Contains(got, "known") {
		t.Errorf("got %v and\n%s", err, got)
	}
	for _, kept := range []string{"join hook ran on a, with exit status 0", "failed on a: exit status 1", "it quotes (hidden)"} {
		if !strings.Contains(got, kept) {
			t.Errorf("%q is missing from\n%s", kept, got)
		}
	}
}
