package limits

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

func config(settings, rest string) string {
	return `{"ignition": {"version": "3.5.0"` + settings + `}` + rest + `}`
}

func merging(sources ...string) string {
	return config(`, "config": {"merge": [{"source": "`+strings.Join(sources, `"}, {"source": "`)+`"}]}`, "")
}

func withFiles(entries string) string {
	return config("", `, "storage": {"files": [`+strings.TrimSuffix(entries, ",")+`]}`)
}

func tinyValues() string { return withFiles(filled(32*mib, "{},")) }

// packed is the keys of a resource that unpacks to so many MiB.
func packed(size int) string {
	return `"compression": "gzip", "source": "data:;base64,` + base64.StdEncoding.EncodeToString([]byte(zeros(size))) + `"`
}

func (d dir) apply(args ...string) harness.Result {
	return d.run(harness.Agent, append([]string{"apply", "--root", "root"}, args...)...)
}

func TestIgnition(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/self":
			fmt.Fprint(w, merging("http://"+r.Host+"/self"))
		case "/empty":
			fmt.Fprint(w, config("", ""))
		case "/keys":
			fmt.Fprint(w, config("", `, "passwd": {"users": [{"name": "a", "sshAuthorizedKeys": [`+numbered(40_000, `"%d",`)+`"z"]}]}`))
		case "/endless":
			for chunk, err := filled(mib, " "), error(nil); err == nil; {
				_, err = io.WriteString(w, chunk)
			}
		}
	}))
	defer server.Close()
	copies := func(n int, path string) []string { return strings.Fields(numbered(n, server.URL+path+"?%d ")) }
	for name, test := range map[string]struct{ config, says string }{
		"tiny values":       {tinyValues(), "more than 100000 JSON values, the limit; "},
		"values together":   {merging(copies(99, "/keys")...), "more than 100000 JSON values, the limit; "},
		"nesting":           {config("", `, "storage": `+filled(32*mib, "[")), "not valid JSON"},
		"a deep chain":      {merging(server.URL + "/self"), "more than 10 deep or 100 in all; does one refer to itself?"},
		"a wide chain":      {merging(copies(101, "/empty")...), "more than 10 deep or 100 in all"},
		"an endless config": {merging(server.URL + "/endless"), "larger than the limit of 32 MiB; "},
		"a packed config":   {config(`, "config": {"replace": {`+packed(2*memoryCap)+`}}`, ""), "larger than the limit of 32 MiB; "},
		"an endless file":   {withFiles(`{"path": "/a", "contents": {"source": "` + server.URL + `/endless"}}`), "larger than the limit of 256 MiB; "},
		"a packed file":     {withFiles(`{"path": "/a", "contents": {` + packed(2*memoryCap) + `}}`), "larger than the limit of 256 MiB; "},
		"files together":    {withFiles(numbered(8, `{"path": "/%d", "contents": {`+packed(250)+`}},`)), "more than 512 MiB, the limit; "},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDir(t)
			d.refused(d.apply(d.write("config.ign", test.config)), test.says)
			if _, err := os.Stat(filepath.Join(d.path, "root")); err == nil {
				t.Error("the root was made")
			}
		})
	}
	t.Run("endless", func(t *testing.T) {
		d := newDir(t)
		d.refused(d.apply("/dev/zero"), "/dev/zero", "larger than 32 MiB, the limit; ")
		d.refused(d.apply("--ca", "/dev/zero", d.write("config.ign", config("", ""))), "/dev/zero", "larger than 32 MiB, the limit; ")
	})
	t.Run("the largest config", func(t *testing.T) {
		d := newDir(t)
		file := `{"path": "/%d", "mode": 420, "contents": {"source": "data:;base64,` + strings.Repeat("AAAA", 8000) + `"}},`
		d.accepted(d.run(harness.Muster, "validate", "-f", d.write("cluster.yaml", oneRole("ignition: {file: "+d.write("f", withFiles(numbered(1000, file)))+"}"))))
	})
}
