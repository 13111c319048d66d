package ignconfig

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestLargeSourcesParseAsTheyWouldInPlace(t *testing.T) {
	long := strings.Repeat("QUJD", largeSource)
	sources := map[string]bool{ // whether it is taken out
		"data:;base64," + long: true, "data:," + long + "%20": true,
		"data:;base64," + long + "Q": false, "data:," + long + " ": false, "data:;base64," + long + `\/AAA`: false,
	}
	for _, config := range []string{
		`{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "/a", "contents": {"source": "@"}, "append": [{"source" : "@"}]}]}}`,
		`{"ignition": {"version": "3.6.0", "config": {"replace": {"source": "@"}}}, "storage": {"files": [{"path": "/a", "contents": {"source": "@"}}]}}`,
		`{"ignition": {"version": "3.0.0", "config": {"merge": [{"source": "@"}]}, "security": {"tls": {"certificateAuthorities": [{"source": "@"}]}}}}`,
		`{"ignition": {"version": "3.4.0"}, "storage": {"luks": [{"name": "a", "device": "/dev/a", "keyFile": {"source": "@"}}]}}`,
		`{"ignition": {"version": "2.2.0", "config": {"append": [{"source": "@"}]}}, "storage": {"files": [
			{"filesystem": "root", "path": "/a", "contents": {"source": "@"}}, {"filesystem": "root", "path": "/a", "append": true, "contents": {"source": "@"}}]}}`,
		`{"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "@"},` + "\n" + `{"source": "@"}]}}}`,
		`{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"contents": {"source": "@"},` + "\n" + `"path": "relative"}]}}`,
		`{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"contents": {"source": "@"}, "path": malformed}]}}`,
	} {
		for source, taken := range sources {
			data := []byte(strings.ReplaceAll(config, "@", source))
			want, wantErr := new(Chain).parse(data)
			got, err := Parse(data)
			if !reflect.DeepEqual(got, want) || fmt.Sprint(errors.Unwrap(err)) != fmt.Sprint(wantErr) {
				t.Errorf("%s with %.20s: got %v, want %v, or another config", config, source, err, wantErr)
			}
			if short, _ := takeLargeSources(data); (len(short) < largeSource) != (taken && !strings.Contains(config, "malformed")) {
				t.Errorf("%s with %.20s: the parsers get %d bytes", config, source, len(short))
			}
		}
	}
}
