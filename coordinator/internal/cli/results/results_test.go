package results

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/muster/muster/coordinator/internal/api"
)

var views = map[string]func(io.Writer) View{
	"streamed": func(w io.Writer) View { return Streamed(w, w) },
	"folded":   Folded,
	"JSON":     JSON,
}

func ended(node string, outcome api.Outcome, message string) api.ExecNews {
	return api.ExecNews{Node: node, Result: &api.ExecResult{Outcome: outcome, Message: message}}
}

func show(view func(io.Writer) View, nodes []string, news ...api.ExecNews) (string, error) {
	var out strings.Builder
	set := New(nodes, view(&out))
	for _, each := range news {
		if err := set.Take(each); err != nil {
			return "", err
		}
	}
	err := set.Finish("too late")
	return out.String(), err
}

func TestViews(t *testing.T) {
	for name, want := range map[string]string{
		"streamed": "b: same\na: same\nc: other\nc! failed: exit status 2\nd! skipped: too late\n",
		"folded":   "== 2 nodes: a b\n  same\n== 1 node: c\n  other\n! failed: exit status 2\n== 1 node: d\n! skipped: too late\n",
	} {
		got, err := show(views[name], []string{"a", "b", "c", "d"},
			api.ExecNews{Node: "a", Stdout: []byte("sa")}, api.ExecNews{Node: "b", Stdout: []byte("same\n")},
			api.ExecNews{Node: "a", Stdout: []byte("me\n")}, api.ExecNews{Node: "c", Stderr: []byte("other")},
			ended("a", api.Succeeded, ""), ended("b", api.Succeeded, ""), ended("c", api.Failed, "exit status 2"))
		if got != want || err == nil || err.Error() != "of 4 nodes: 2 ok, 1 failed, 1 skipped" {
			t.Errorf("%s shows\n%sand ends with %v; want\n%s", name, got, err, want)
		}
	}
}

func TestAnyOutputReachesTheTerminalAsText(t *testing.T) {
	pieces := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.SampledFrom([][]byte{
		[]byte("\x1b]0;title\a"), []byte("\r"), []byte("\n"), []byte("\u009b2J"), []byte("\u202e"), []byte("\x7f"), []byte("é")[:1], []byte("é")[1:]}))
	rapid.Check(t, func(t *rapid.T) {
		var news []api.ExecNews
		var written []byte
		for _, piece := range rapid.SliceOf(pieces).Draw(t, "output") {
			news, written = append(news, api.ExecNews{Node: "a", Stdout: piece}), append(written, piece...)
		}
		for name, view := range views {
			got, _ := show(view, []string{"a"}, append(news, ended("a", api.Failed, string(written)))...)
			if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }) {
				t.Fatalf("%s shows %q", name, got)
			}
			var entries []entry
			if name == "JSON" && (json.Unmarshal([]byte(got), &entries) != nil ||
				(entries[0].Stdout != string(written) && string(entries[0].StdoutBase64) != string(written))) {
				t.Fatalf("%q is not in %s", written, got)
			}
			for line := range strings.Lines(got) {
				if name == "streamed" && !strings.HasPrefix(line, "a: ") && !strings.HasPrefix(line, "a! ") {
					t.Fatalf("%q could pass for another node's", line)
				}
			}
		}
	})
}

func TestOutputBeyondWhatIsHeldIsCounted(t *testing.T) {
	var out strings.Builder
	set := New([]string{"a"}, Folded(&out))
	set.held = maxHeld - 3
	for _, news := range []api.ExecNews{{Node: "a", Stdout: []byte("in")}, {Node: "a", Stdout: []byte("out")}, {Node: "a", Stdout: []byte("!")},
		ended("a", api.Succeeded, "")} {
		if err := set.Take(news); err != nil {
			t.Fatal(err)
		}
	}
	if err := set.Finish(""); err != nil || !strings.HasPrefix(out.String(), "== 1 node: a\n  in\n! 4 more bytes of output were dropped") {
		t.Errorf("it shows %q, and ends with %v", &out, err)
	}
}
