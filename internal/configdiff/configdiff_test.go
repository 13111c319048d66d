package configdiff

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"testing"
)

func configOf(body string) []byte {
	if body == "" {
		return nil
	}
	return []byte(`{"ignition": {"version": "3.2.0"}, ` + body + `}`)
}

func inline(data []byte) string { return "data:;base64," + base64.StdEncoding.EncodeToString(data) }

func TestCompare(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte("one"))
	_ = writer.Close()
	file := func(rest string) string { return `"storage": {"files": [{"path": "/a", ` + rest + `}]}` }
	one := file(`"contents": {"source": "data:,one"}`)
	unit := func(rest string) string { return `"systemd": {"units": [{"name": "a.service", ` + rest + `}]}` }
	user := func(hash string) string {
		return `"passwd": {"users": [{"name": "core", "passwordHash": "` + hash + `"}]}`
	}
	zipped := file(`"mode": 420, "contents": {"compression": "gzip", "source": "` + inline(packed.Bytes()) + `"}`)
	dropin := unit(`"dropins": [{"name": "b.conf", "contents": "#"}]`)
	const path = "/etc/systemd/system/a.service"
	for name, test := range map[string]struct{ from, to, want string }{
		"another spelling": {one, zipped, "[] []"},
		"contents, mode":   {one, file(`"mode": 384, "contents": {"source": "data:,two"}`), "[{/a new contents, mode (0644 -> 0600)}] []"},
		"a file comes":     {"", one, "[{/a added}] []"},
		"a file goes":      {one, "", "[{/a removed}] []"},
		"a link":           {one, `"storage": {"links": [{"path": "/a", "target": "/b"}]}`, "[{/a becomes a link}] []"},
		"a password":       {user("one"), user("two"), "[{user core new passwordHash}] []"},
		"a unit comes":     {"", unit(`"enabled": true, "contents": "#"`), "[{" + path + " added}] [{a.service starts}]"},
		"a unit goes":      {unit(`"contents": "#"`), "", "[{" + path + " removed}] [{a.service stops}]"},
		"it is disabled":   {unit(`"enabled": true`), unit(`"enabled": false`), "[] [{a.service stops}]"},
		"a drop-in goes":   {dropin, "", "[{" + path + ".d/b.conf removed}] [{a.service restarts}]"},
	} {
		diff, err := Compare(configOf(test.from), configOf(test.to), nil, nil)
		if got := fmt.Sprint(diff.Paths, diff.Units); err != nil || got != test.want || diff.Partial {
			t.Errorf("%s:\ngot  %s, %v\nwant %s", name, got, err, test.want)
		}
	}

	enabled := configOf(unit(`"enabled": true`))
	if diff, err := Compare(nil, enabled, nil, []string{"a.service"}); err != nil || len(diff.Units) > 0 {
		t.Errorf("an excluded unit: %v, %v", diff, err)
	}
	if diff, err := Compare(enabled, enabled, []string{"a.service"}, nil); err != nil || fmt.Sprint(diff.Units) != "[{a.service starts}]" {
		t.Errorf("a unit that is excluded no longer: %v, %v", diff, err)
	}
	merging := fmt.Appendf(nil, `{"ignition": {"version": "3.2.0", "config": {"merge": [{"source": %q}, {"source": "http://a.test/"}]}}}`,
		inline(configOf(one)))
	if diff, err := Compare(nil, merging, nil, nil); err != nil || fmt.Sprint(diff.Paths) != "[{/a added}]" || !diff.Partial {
		t.Errorf("merged configs: %v, %v", diff, err)
	}
}
