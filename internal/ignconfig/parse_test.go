package ignconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster/muster/internal/ignconfig"
)

func config(version, rest string) string {
	return fmt.Sprintf("{\"ignition\": {\"version\": %q},\n%s}", version, rest)
}

func mustParse(t *testing.T, data string) types.Config {
	t.Helper()
	c, err := ignconfig.Parse([]byte(data))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func sameMeaning(t *testing.T, got types.Config, want string) {
	t.Helper()
	if diff := cmp.Diff(mustParse(t, config("3.5.0", want)), got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(types.Ignition{}, "Version")); diff != "" {
		t.Error(diff)
	}
}

func TestEverySpecIsRead(t *testing.T) {
	for _, version := range strings.Fields("2.0.0 2.1.0 2.2.0 2.3.0 2.4.0 3.0.0 3.1.0 3.2.0 3.3.0 3.4.0 3.5.0 3.6.0") {
		c := mustParse(t, "\ufeff"+config(version, `"systemd": {"units": [{"name": "a.service", "mask": true}]}`))
		sameMeaning(t, c, `"systemd": {"units": [{"name": "a.service", "mask": true}]}`)
		if c.Ignition.Version != version {
			t.Errorf("version = %s, want %s", c.Ignition.Version, version)
		}
	}
}

func TestMistakesAreNamedWithoutSecrets(t *testing.T) {
	for data, want := range map[string]string{
		" ":                       "it is empty",
		"SECRET":                  "line 1, column 1: this is not valid JSON",
		"{\n\"ignition\": {":      "line 2: the JSON is cut short",
		"[]":                      "no ignition.version",
		config("3.7.0", `"a": 1`): `spec "3.7.0" is not supported`,
		config("2.5.0", `"a": 1`): `spec "2.5.0" is not supported`,
		config("3.2.0", `"storage": {"fils": ["SECRET"]}`):                                                                                     `line 2: storage.fils: spec 3.2.0 has no such key (did you mean "files"?)`,
		config("2.2.0", `"Storage": {}`):                                                                                                       `did you mean "storage"`,
		config("3.2.0", `"kernelArguments": {}`):                                                                                               "spec 3.2.0 has no such key",
		config("2.0.0", `"storage": {"links": []}`):                                                                                            "spec 2.0.0 has no such key",
		config("3.2.0", `"storage": {}, "storage": {}`):                                                                                        "given twice",
		config("3.2.0", `"storage": {"files": [{"path": "/a", "mode": "SECRET"}]}`):                                                            "storage.files.0.mode: must be a whole number",
		config("3.2.0", `"storage": {"files": {"path": ["SECRET"]}}`):                                                                          "storage.files: must be a list",
		config("3.2.0", `"storage": {"files": [`+"\n"+`{"path": "/a/../b"}]}`):                                                                 "line 3: storage.files.0.path",
		config("3.2.0", `"storage": {"files": [{"path": "/a"}, {"path": "/a"}]}`):                                                              "duplicate",
		config("3.2.0", `"storage": {"directories": [{"path": "/", "overwrite": true}]}`):                                                      "must name something below /",
		config("3.2.0", `"storage": {"files": [{"path": "/a", "contents": {"source": "data:SECRET"}}]}`):                                       "URL is malformed",
		config("3.2.0", `"systemd": {"units": [{"name": "a.service", "contents": "[A] SECRET\n"}]}`):                                           "syntax of a systemd unit",
		config("3.2.0", `"systemd": {"units": [{"name": "../a.service"}]}`):                                                                    "plain file name",
		config("3.2.0", `"passwd": {"users": [{"name": "-r"}]}`):                                                                               "not a valid account name",
		config("3.2.0", `"passwd": {"users": [{"name": "a", "passwordHash": "SECRET\nroot"}]}`):                                                "control character",
		config("2.2.0", `"storage": {"files": [{"filesystem": "oem", "path": "/a"}]}`):                                                         `not "oem"`,
		config("2.2.0", `"storage": {"files": [{"filesystem": "root", "path": "a"}]}`):                                                         "line 2: storage.files.0.path: path not absolute",
		config("2.2.0", `"networkd": {"units": [{"name": "../a.network"}]}`):                                                                   "networkd.units.0.name",
		config("2.1.0", `"passwd": {"users": [{"name": "a", "uid": 1, "create": {"uid": 2}}]}`):                                                "not both",
		config("2.2.0", `"storage": {"files": [{"filesystem": "root", "path": "/a", "append": true, "contents": {"source": "data:SECRET"}}]}`): "storage.files.0.contents.source",
	} {
		_, err := ignconfig.Parse([]byte(data))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("Parse(%s) = %v, want %q and no secret", data, err, want)
		}
	}
}

func TestSpec2IsTranslated(t *testing.T) {
	got := mustParse(t, config("2.2.0", `
		"storage": {"files": [
			{"filesystem": "root", "path": "/twice", "mode": 384, "contents": {"source": "data:,1"}},
			{"filesystem": "root", "path": "//twice", "contents": {"source": "data:,2"}},
			{"filesystem": "root", "path": "/twice", "append": true, "contents": {"source": "data:,3"}},
			{"filesystem": "root", "path": "/etc/motd", "append": true, "contents": {"source": "data:,hi"}},
			{"filesystem": "root", "path": "/etc/motd", "append": true, "contents": {"source": "data:,hi"}},
			{"filesystem": "root", "path": "/empty", "overwrite": false},
			{"filesystem": "root", "path": "/etc/systemd/system/a.service"}]},
		"systemd": {"units": [
			{"name": "a.service", "contents": "[Unit]", "dropins": [{"name": "x.conf", "contents": "#1"}, {"name": "x.conf", "contents": "#2"}]},
			{"name": "a.service", "enable": true, "mask": false}]},
		"networkd": {"units": [{"name": "a.network", "contents": "x", "dropins": [{"name": "b.conf", "contents": "y"}]}]},
		"passwd": {"users": [
			{"name": "core", "create": {"uid": 7}, "sshAuthorizedKeys": ["one"]}, {"name": "core", "sshAuthorizedKeys": ["two"]}]}`))
	sameMeaning(t, got, `
		"storage": {"files": [
			{"path": "/twice", "overwrite": true, "contents": {"source": "data:,2"}, "append": [{"source": "data:,3"}]},
			{"path": "/etc/motd", "append": [{"source": "data:,hi"}, {"source": "data:,hi"}]},
			{"path": "/empty", "overwrite": false, "contents": {"source": "data:,"}},
			{"path": "/etc/systemd/network/a.network", "overwrite": true, "mode": 420, "contents": {"source": "data:,x"}},
			{"path": "/etc/systemd/network/a.network.d/b.conf", "overwrite": true, "mode": 420, "contents": {"source": "data:,y"}}]},
		"systemd": {"units": [{"name": "a.service", "enabled": true, "contents": "[Unit]", "dropins": [{"name": "x.conf", "contents": "#2"}]}]},
		"passwd": {"users": [{"name": "core", "uid": 7, "sshAuthorizedKeys": ["one", "two"]}]}`)
}

func TestMergeFollowsTheChildsSpec(t *testing.T) {
	parent := mustParse(t, config("3.0.0", `"storage": {"files": [{"path": "/a", "mode": 384, "contents": {"source": "data:,1"}}]}`))
	for child, want := range map[string]string{
		config("3.1.0", `"storage": {"files": [{"path": "/a", "contents": {"source": "data:,2"}}]}`):                       `"mode": 384`,
		config("2.2.0", `"storage": {"files": [{"filesystem": "root", "path": "/a", "contents": {"source": "data:,2"}}]}`): `"overwrite": true`,
	} {
		got, err := ignconfig.Merge(parent, mustParse(t, child))
		if err != nil {
			t.Fatal(err)
		}
		sameMeaning(t, got, `"storage": {"files": [{"path": "/a", `+want+`, "contents": {"source": "data:,2"}}]}`)
	}
}

func TestIsPointer(t *testing.T) {
	const head = `{"ignition": {"version": "2.2.0", "config": {"append": [{"source": "https://api.test/config/worker"}]}}`
	for data, want := range map[string]bool{
		head + `}`: true,
		head + `, "passwd": {"users": [{"name": "core"}]}}`:       true,
		head + `, "systemd": {"units": [{"name": "a.service"}]}}`: false,
		config("3.0.0", `"passwd": {}`):                           false,
	} {
		if got := ignconfig.IsPointer(mustParse(t, data)); got != want {
			t.Errorf("IsPointer(%s) = %t", data, got)
		}
	}
}

func TestSupported(t *testing.T) {
	for _, c := range []struct{ data, ignore, want string }{
		{config("2.2.0", `"storage": {"disks": [{"device": "/dev/sdb"}], "raid": [{"name": "md"}]}`), "disks", "set up raid on"},
		{config("3.3.0", `"kernelArguments": {"shouldExist": ["quiet"]}`), "", "kernelArguments"},
		{config("3.3.0", `"kernelArguments": {"shouldExist": ["quiet"]}`), "kernelArguments", ""},
		{config("3.3.0", `"passwd": {}`), "disk", `cannot ignore "disk"`},
		{config("3.3.0", `"storage": {"files": [{"path": "/a", "append": [{"source": "s3://b/k"}]}]}`), "", `/a has the URL scheme "s3"`},
		{config("2.2.0", `"storage": {"files": [{"filesystem": "root", "path": "/a", "contents": {"source": "oem:///a"}}]}`), "", `"oem"`},
	} {
		err := ignconfig.Supported(mustParse(t, c.data), strings.Fields(c.ignore))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("Supported(%s, %q) = %v, want %q", c.data, c.ignore, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(config("2.2.0", `"storage": {"files": [{"filesystem": "root", "path": "/a"}, null]}, "passwd": {"users": [{"name": "a"}]}`))
	f.Add(config("3.5.0", `"systemd": {"units": [{"name": "a.service", "dropins": [{"name": "a.conf"}]}]}`))
	f.Fuzz(func(t *testing.T, data string) {
		c, err := ignconfig.Parse([]byte(data))
		if err != nil {
			return
		}
		for _, file := range c.Storage.Files {
			if !strings.HasPrefix(file.Path, "/") || strings.Contains(file.Path+"/", "/../") {
				t.Errorf("accepted the path %q", file.Path)
			}
		}
	})
}
