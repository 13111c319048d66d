package ignconfig_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/ignconfig"
)

func TestSpec36IsValidated(t *testing.T) {
	for body, want := range map[string]string{
		`"storage": {"files": [{"path": "a"}]}`:                  "line 2: storage.files.0.path: path not absolute",
		`"storage": {"files": [{"path": "/a", "mode": 4096}]}`:   "storage.files.0.mode",
		`"storage": {"files": [{"path": "/a"}, {"path": "/a"}]}`: "duplicate",
		`"passwd": {"users": [{"name": "-r"}]}`:                  "not a valid account name",
		`"storage": {"fils": []}`:                                "spec 3.6.0 has no such key",
	} {
		if _, err := ignconfig.Parse([]byte(config("3.6.0", body))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", body, err, want)
		}
	}
}

func TestAModeKeepsTheMeaningOfItsOwnSpecInAMerge(t *testing.T) {
	const setuid, plain = `, "mode": 2541`, `, "mode": 448`
	entry := func(version, mode string) string {
		return config(version, `"storage": {"files": [{"filesystem": "root", "path": "/a"`+mode+`}]}`)
	}
	for _, c := range []struct {
		parent, child string
		want          int
	}{
		{entry("3.6.0", ""), entry("3.5.0", setuid), 0o755},
		{entry("3.6.0", ""), entry("2.2.0", setuid), 0o755},
		{entry("3.5.0", setuid), entry("3.6.0", ""), 0o755},
		{entry("3.6.0", setuid), entry("3.0.0", plain), 0o700},
		{entry("3.6.0", setuid), entry("3.0.0", ""), 0o4755},
		{entry("3.0.0", plain), entry("3.6.0", setuid), 0o4755},
		{entry("2.2.0", plain), entry("3.6.0", setuid), 0o4755},
	} {
		merged, err := ignconfig.Merge(mustParse(t, c.parent), mustParse(t, c.child))
		if err != nil {
			t.Fatal(err)
		}
		if got := *merged.Storage.Files[0].Mode; got != c.want {
			t.Errorf("%s\nwith the child %s\nhas mode %o, want %o", c.parent, c.child, got, c.want)
		}
	}
}

func TestLeftoverKeysThatLoseNothingAreNoted(t *testing.T) {
	for _, version := range []string{"3.0.0", "3.2.0", "3.6.0"} {
		var chain ignconfig.Chain
		got, err := chain.Parse(fmt.Appendf(nil, `{"ignition": {"version": %q,
			"config": {"append": [ ]}}, "networkd": { "units": [] },
			"storage": {"files": [{"filesystem": "root", "path": "/f"}], "directories": [{"path": "/d", "filesystem": null}],
				"links": [{"filesystem" : "root", "path": "/l", "target": "f"}]},
			"systemd": {"units": [{"name": "a.service", "enable": true, "enabled": true}, {"name": "b.service", "enable": false}]},
			"passwd": {"users": [{"name": "core", "create": {}}]}}`, version))
		if err != nil {
			t.Fatal(err)
		}
		sameMeaning(t, got, `
			"storage": {"files": [{"path": "/f"}], "directories": [{"path": "/d"}], "links": [{"path": "/l", "target": "f"}]},
			"systemd": {"units": [{"name": "a.service", "enabled": true}, {"name": "b.service"}]},
			"passwd": {"users": [{"name": "core"}]}`)
		const want = "passed over ignition.config.append (line 2), left over from spec 2, and 7 more keys"
		if len(chain.Notes) != 1 || !strings.HasPrefix(chain.Notes[0], want) {
			t.Errorf("the notes are %q, want %q", chain.Notes, want)
		}
	}
}

func TestShouldExistBeforeItsSpec(t *testing.T) {
	user := func(exists string) string {
		return config("3.1.0", `"passwd": {"users": [{"name": "a", "shouldExist": `+exists+`}]}`)
	}
	sameMeaning(t, mustParse(t, user("true")), `"passwd": {"users": [{"name": "a"}]}`)
	if _, err := ignconfig.Parse([]byte(user("false"))); err == nil || !strings.Contains(err.Error(), "raise ignition.version") {
		t.Errorf("error = %v, want the spec that has the key", err)
	}
}

func TestLeftoverKeysThatSaySomethingAreRefused(t *testing.T) {
	for body, want := range map[string]string{
		`"storage": {"files": [{"filesystem": "SECRET", "path": "/a"}]}`:                  "line 2: storage.files.0.filesystem: this key is from spec 2",
		`"networkd": {"units": [{"name": "a.network", "contents": "SECRET"}]}`:            "/etc/systemd/network",
		`"passwd": {"users": [{"name": "a", "create": {"uid": 7}}]}`:                      "move its keys up",
		`"systemd": {"units": [{"name": "a.service", "enable": true}]}`:                   `rename it to "enabled"`,
		`"systemd": {"units": [{"name": "a.service", "enable": true, "enabled": false}]}`: `rename it to "enabled"`,
		`"networkd": {}, "networkd": {}`:                                                  "given twice",
		`"filesystem": "root"`:                                                            "has no such key",
	} {
		_, err := ignconfig.Parse([]byte(config("3.2.0", body)))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gave %v, want %q and no secret", body, err, want)
		}
	}
}

func TestOtherFormatsAreNamedWithTheirConverter(t *testing.T) {
	const files = "storage:\n  files:\n    - path: /SECRET\n"
	const butane = "it is a Butane config; convert it: butane --files-dir"
	for _, c := range []struct{ data, want string }{
		{"variant: fcos\nversion: 1.6.0\n" + files, butane},
		{"\ufeff# site\r\n---\r\nversion: 1.1.0\r\n\"variant\": 'flatcar'\r\n", butane},
		{"variant: {{ variant }}\nignition:\n  config: {}\n", butane},
		{`{"variant": "fcos", "version": "1.6.0"}`, butane},
		{"variant: openshift\nversion: 4.18.0\n", "butane --raw"},
		{"# no variant\n" + files, "Container Linux Config"},
		{"kind: MachineConfig\nspec:\n  config:\n    ignition:\n      version: 3.2.0\n", ".spec.config"},
		{`{"kind": "MachineConfig", "spec": {"config": {}}}`, ".spec.config"},
		{"ignition:\n  timeouts: {}\n  version: 3.2.0\n" + files, "written as YAML"},
		{"#cloud-config\npassword: SECRET\n", "userData"},
		{"\xff\xfe{\x00}\x00", "UTF-16"},
		{"{\n\"storage\": {},\n\"passwd\": SECRET}", "line 3, column 11: this is not valid JSON"},
		{`{"storage": {}}`, "no ignition.version"},
	} {
		_, err := ignconfig.Parse([]byte(c.data))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q gave %v, want %q and no secret", c.data, err, c.want)
		}
	}
}

func TestFeatures(t *testing.T) {
	holding := func(child string) string {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write([]byte(child))
		_ = writer.Close()
		return fmt.Sprintf(`{"ignition": {"version": "3.4.0", "config": {"merge": [{"source": "https://a.test/"},
			{"compression": "gzip", "source": "data:;base64,%s"}]}}}`, base64.StdEncoding.EncodeToString(packed.Bytes()))
	}
	const both = "ignition-3.6 ignition-leftover-keys"
	for _, c := range []struct{ data, want string }{
		{"", ""},
		{config("2.2.0", `"networkd": {}`), ""},
		{config("3.5.0", `"passwd": {}`), ""},
		{config("3.6.0", `"passwd": {}`), "ignition-3.6"},
		{config("3.2.0", `"networkd": {}`), "ignition-leftover-keys"},
		{config("3.6.0", `"networkd": {}`), both},
		{holding(config("3.5.0", `"passwd": {}`)), ""},
		{holding(holding(config("3.6.0", `"networkd": {}`))), both},
	} {
		if got := strings.Join(ignconfig.Features([]byte(c.data)), " "); got != c.want {
			t.Errorf("Features(%s) = %q, want %q", c.data, got, c.want)
		}
	}
}
