package inventory

import (
	"encoding/json"
	"flag"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
)

func TestTextSurvivesBothFormats(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.OneOf(rapid.String(), rapid.StringMatching(`(?i)no|null|true|[0-9a-f.e:_-]{1,6}|[{%# a]{1,4}`)).Draw(t, "text")
		var fromJSON, fromYAML any
		if err := json.Unmarshal(Text(s).appendTo(nil, inJSON), &fromJSON); err != nil {
			t.Fatal(err)
		}
		if marked, ok := fromJSON.(map[string]any); ok {
			fromJSON = marked["__ansible_unsafe"]
		}
		if err := yaml.Unmarshal(Text(s).appendTo(nil, inYAML), &fromYAML); err != nil || fromJSON != s || fromYAML != s {
			t.Fatalf("came back as %#v and %#v (%v)", fromJSON, fromYAML, err)
		}
	})
}
