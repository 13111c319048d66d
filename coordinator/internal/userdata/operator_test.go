package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

func withFiles(user string, contents ...string) Input {
	in := sample()
	in.SSHUser, in.SSHKeys = user, []string{"own"}
	for _, data := range contents {
		in.Files = append(in.Files, File{"part", []byte(data)})
	}
	return in
}

func zipped(data string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.String()
}

// mixed makes a multipart of parts that each start with their headers.
func mixed(parts ...string) string {
	boundary := fmt.Sprint("b", len(strings.Join(parts, "")))
	return "MIME-Version: 1.0\nContent-Type: multipart/mixed;\n boundary=" + boundary + "\n\n--" + boundary + "\n" +
		strings.Join(parts, "\n--"+boundary+"\n") + "\n--" + boundary + "--\n"
}

func TestCloudConfigsAddUp(t *testing.T) {
	const c = "#cloud-config\n"
	for _, test := range []struct{ user, first, second, want string }{
		{"", "runcmd: [a]\ntimezone: UTC\nntp: {servers: [x], enabled: false}", "runcmd: [b]\ntimezone: CET\nntp: {servers: [z], enabled: true}\nssh_authorized_keys: [more]",
			"{ssh_authorized_keys: [own, more], runcmd: [a, b], timezone: CET, ntp: {servers: [x, z], enabled: true}}"},
		{"", "users: [{name: u, groups: 'a, b', ssh-authorized-keys: [1]}]\nruncmd: [a]", "users: [{name: u, groups: [c], ssh_authorized_keys: [2]}, v]\nruncmd:",
			"{ssh_authorized_keys: [own], runcmd: [a], users: [default, {name: u, groups: [a, b, c], ssh_authorized_keys: [1, 2]}, v]}"},
		{"ops", "users: [{name: ops, ssh_authorized_keys: [more]}]", "merge_how: list(append)+dict(recurse_array)+str()",
			"{user: {name: ops, sudo: ['ALL=(ALL) NOPASSWD:ALL'], lock_passwd: true, ssh_authorized_keys: [own, more]}, users: []}"},
		{"", "write_files: [&a {path: p, content: x}, {<<: *a, path: q}]", "write_files:\n- &a\n  content: >\n    one\n    two\n\n     three\n",
			`{ssh_authorized_keys: [own], write_files: [{path: p, content: x}, {path: q, content: x}, {content: "one two\n\n three\n"}]}`},
	} {
		var got, want any
		must(t, yaml.Unmarshal([]byte(unpack(t, withFiles(test.user, c+test.first, c+test.second))[userPart.filename]), &got))
		must(t, yaml.Unmarshal([]byte(test.want), &want))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q and %q: %s", test.first, test.second, diff)
		}
	}
	// These mean other things to cloud-init's YAML 1.1 once they are read and written as YAML 1.2.
	const delicate = "a: 0644\nb: yes\nc: \"no\"\nd: 1:30\ne: !!binary \"aGk=\"\nf: 2030-02-28\ng: !!bool yes\nh: !!python/unicode x\n"
	if got := unpack(t, withFiles("", c+delicate))[userPart.filename]; !strings.HasSuffix(got, delicate) {
		t.Errorf("got %q, want it to end with %q", got, delicate)
	}
}

func TestWhatCloudInitWouldMisreadIsQuoted(t *testing.T) {
	got := unpack(t, withFiles("", "#cloud-config\nruncmd: [[test, =, <<, 2030-02-30]]"))[userPart.filename]
	if want := `-"=" -"<<" -"2030-02-30"`; !strings.Contains(strings.Join(strings.Fields(strings.ReplaceAll(got, "- ", "-")), " "), want) {
		t.Errorf("got %q, want it to hold %s", got, want)
	}
}

func TestSettingsUnderWhichTheAgentIsInstalled(t *testing.T) {
	for _, config := range []string{
		"launch-index: 0", "cloud_final_modules: [puppet, scripts-user]", "cloud_final_modules: [[scripts_user, always]]",
		"cloud_final_modules: []\ncloud_config_modules: [scripts-user]",
	} {
		if err := CheckFiles(withFiles("ops", "#cloud-config\n"+config)); err != nil {
			t.Errorf("%s: %v", config, err)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const config, script = "#cloud-config\nruncmd:\n- |\n  a\n  b\n", "#!/bin/sh\necho hi\n"
	want := unpack(t, withFiles("ops", config, script))
	if want["10-part-00001-000"] != script {
		t.Fatalf("the script is not among %q", want)
	}
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"BOM and CRLF": func(s string) string { return "\ufeff" + crlf(s) },
		"gzip":         func(s string) string { return zipped("\ufeff" + crlf(s)) },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(s))
			return s
		},
		"multipart": func(s string) string {
			return "\ufeff" + crlf("From nobody\n"+mixed("\n"+s, "Content-Type: text/plain\n\n"))
		},
		"nested":           func(s string) string { return zipped(mixed(mixed("Content-Type: text/x-shellscript\n\n" + s))) },
		"no final hyphens": func(s string) string { return strings.TrimSuffix(mixed("\n"+s), "--\n") + "\n" },
		"another name for gzip": func(s string) string {
			return mixed("Content-Type: application/x-gzip-compressed\n\n" + zipped(s))
		},
		"base64": func(s string) string {
			return mixed("Content-Type: application/x-gzip\nContent-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString([]byte(zipped(s))))
		},
	} {
		if diff := cmp.Diff(want, unpack(t, withFiles("ops", save(config), save(script)))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestBadFiles(t *testing.T) {
	const c = "#cloud-config\n"
	laughs := c + "a0: &a0 [s3cret]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, test := range [][2]string{
		{"", "it is empty"},
		{"runcmd: [s3cret]\n", "not a cloud-config, a script or a MIME multipart"},
		{"\n#!/bin/sh\n", "start its first line"},
		{"#include\nhttp://s3cret\n", "not a cloud-config"},
		{"#cloud-config-archive\n[]", "not a cloud-config"},
		{"## template: jinja\n" + c, "Jinja"},
		{"\x7fELF\x00", "not text"},
		{zipped(c)[:15], "cannot decompress"},
		{zipped(strings.Repeat("#", maxUnpacked+1)), "more than 4 MiB"},
		{c + "a: [s3cret\n", "line"},
		{c + "- a\n", "not a set of keys"},
		{c + "a: 1\n---\nb: 2\n", "second YAML document"},
		{c + "runcmd: [a]\nruncmd: [b]\n", `line 2: the key "runcmd" comes again on line 3`},
		{c + "runcmd: s3cret\n", "line 2: runcmd is a single value here and a list in an earlier part"},
		{c + "user: other\n", "would replace the role's sshUser"},
		{c + "merge_how: dict(replace)+list()\n", "does not append"},
		{c + "a: &a [*a]\n", "levels"},
		{c + "password: !s3cret\n", "line 2: cloud-init cannot read this value with its YAML tag"},
		{c + "a: !!int s3cret\n", "with its YAML tag"},
		{c + "a: !!str [s3cret]\n", "with its YAML tag"},
		{c + "password: {{ s3cret }}\n", "line 2: a key must be text"},
		{c + "launch-index: 1\n", "launches each server by itself"},
		{c + "cloud_final_modules: [puppet]\n", "the agent would never be installed"},
		{c + "users: [" + strings.Repeat("u,", maxUsers+1) + "]", "past 1000 users"},
		{"#!/bin/sh\necho s3cret caf\xe9\n", "not UTF-8"},
		{laughs, "expand to more than"},
		{mixed("Content-Type: text/part-handler\n\nx"), `part 1: it has the type "text/part-handler"`},
		{mixed("Merge-Type: list()\n\n" + c), "does not append"},
		{mixed("\n#!/bin/sh\nlong\n")[:80], "to its end"},
		{"Content-Type: multipart/mixed; boundary=x\n\n#!/bin/sh\n", "cannot find its part 1"},
	} {
		err := CheckFiles(withFiles("ops", c+"runcmd: [a]", test[0]))
		if bad, ok := errors.AsType[*FileError](err); !ok || bad.Index != 1 || !strings.Contains(err.Error(), test[1]) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.60q: error %v, want %q", test[0], err, test[1])
		}
	}
}
