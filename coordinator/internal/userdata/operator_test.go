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

// firstPart is the name that withFiles's first part gets.
const firstPart = "10-part-000-part"

func TestValuesKeepTheirYAML11Meaning(t *testing.T) {
	// These mean other things to cloud-init once they are read and written as YAML 1.2.
	const delicate = "#cloud-config\na: 0644\nb: yes\nc: \"no\"\nd: 1:30\ne: !!binary \"aGk=\"\nf: 2030-02-28\ng: !!bool yes\nh: !!int 1:30\n"
	if got := unpack(t, withFiles("", delicate))[firstPart]; got != delicate {
		t.Errorf("got %q, want %q", got, delicate)
	}
}

func TestWhatCloudInitWouldMisreadIsQuoted(t *testing.T) {
	got := unpack(t, withFiles("", "#cloud-config\nruncmd: [[test, =, <<, 2030-02-30, !!python/unicode x]]"))[firstPart]
	want := `-"=" -"<<" -"2030-02-30" -"x"`
	if !strings.Contains(strings.Join(strings.Fields(strings.ReplaceAll(got, "- ", "-")), " "), want) {
		t.Errorf("got %q, want it to hold %s", got, want)
	}
}

// TestRealCloudInitJoinsTheParts shows what these do on a node.
func TestWhatCloudInitTakesIsValid(t *testing.T) {
	for _, c := range joinCases {
		if _, err := Build(c.input()); err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const config, script = "#cloud-config\nruncmd:\n- |\n  a\n  b\n", "#!/bin/sh\necho hi\n"
	want := unpack(t, withFiles("ops", config, script))
	if want["10-part-001-part"] != script {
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
		{"runcmd: [s3cret]\n", "not a cloud-config, a script or anything else"},
		{"\n#!/bin/sh\n", "start its first line"},
		{"\x7fELF\x00", "not text"},
		{zipped(c)[:15], "cannot decompress"},
		{zipped(strings.Repeat("#", maxUnpacked+1)), "more than 4 MiB"},
		{c + "a: [s3cret\n", "line"},
		{c + "- a\n", "not a set of keys"},
		{c + "a: 1\n---\nb: 2\n", "second YAML document"},
		{c + "a: &a [*a]\n", "levels"},
		{c + "password: !s3cret\n", "line 2: cloud-init cannot read this value with its YAML tag"},
		{c + "a: !!int s3cret\n", "with its YAML tag"},
		{c + "a: !!str [s3cret]\n", "with its YAML tag"},
		{c + "password: {{ s3cret }}\n", "line 2: a key must be text"},
		{c + "launch-index: 1\n", "launches each server by itself"},
		{"#!/bin/sh\necho s3cret caf\xe9\n", "not UTF-8"},
		{laughs, "expand to more than"},
		{mixed("Content-Type: text/cloud-confg\n\nx"), `part 1: it has the type "text/cloud-confg"`},
		{mixed("Merge-Type: append\n\n" + c), "cannot read its merge rule"},
		{mixed("Launch-Index: 2\n\n#!/bin/sh\n"), "launches each server by itself"},
		{mixed("Content-Type: text/jinja2\n\n" + c), "would not fill this template in"},
		{"## template: jinja\nruncmd: [s3cret]\n", "line 2: cloud-init would pass over this template"},
		{"## template: jinja\n#include\nhttp://s3cret\n", "would pass over this template"},
		{c + "merge_how: list[append]\n", "line 2: cloud-init cannot read its merge rule"},
		{c + "runcmd: {a: s3cret}\n", "line 2: runcmd is a set of keys here and a list in an earlier part"},
		{c + "a: {<<: s3cret}\n", "line 2: << takes sets of keys"},
		{"#cloud-config-jsonp\n[s3cret]", "not a JSON patch"},
		{`#cloud-config-jsonp [{"op": "s3cret", "path": "/a"}]`, "operation 1"},
		{"#cloud-config-archive\na: s3cret\n", "not a list"},
		{"#cloud-config-archive\n- content: {a: s3cret}\n", "the entry on line 2: cloud-init takes only text"},
		{"#cloud-config-archive\n- {type: shell, content: s3cret}\n", "not a MIME type"},
		{"#cloud-config-archive\n- a: b\n- echo s3cret\n", "the entry on line 3: its cloud-config is not a set of keys"},
		{"#cloud-config-archive\n" + strings.Repeat("- '#!/bin/sh'\n", maxParts), "more than 1000 parts"},
		{mixed("\n#!/bin/sh\nlong\n")[:80], "to its end"},
		{"Content-Type: multipart/mixed; boundary=x\n\n#!/bin/sh\n", "cannot find its part 1"},
	} {
		err := CheckFiles(withFiles("ops", c+"runcmd: [a]", test[0]).Files)
		if bad, ok := errors.AsType[*FileError](err); !ok || bad.Index != 1 || !strings.Contains(err.Error(), test[1]) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.60q: error %v, want %q", test[0], err, test[1])
		}
	}
}
