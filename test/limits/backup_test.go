package limits

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestBackup(t *testing.T) {
	// header is that of a file in a tar, and entry is the whole file.
	header := func(name string, size int64) string {
		var out strings.Builder
		if err := tar.NewWriter(&out).WriteHeader(&tar.Header{Name: name, Size: size}); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	entry := func(name, data string) string {
		return header(name, int64(len(data))) + data + string(make([]byte, -len(data)&511))
	}
	const manifest = `{"format": 1}`
	start := entry("manifest.json", manifest) + entry("muster.db", "x")
	sums := entry("SHA256SUMS", fmt.Sprintf("%x  manifest.json\n%x  muster.db\n", sha256.Sum256([]byte(manifest)), sha256.Sum256([]byte("x"))))
	for name, test := range map[string]struct{ file, says string }{
		"no archive":      {zeros(2 * memoryCap), "not a muster backup"},
		"a vast manifest": {zipped(header("manifest.json", 2*memoryCap*mib)) + zeros(2*memoryCap), "not a muster backup"},
		"files together":  {zipped(start+header("releases.json", 8<<30)) + zeros(64), "more than 8 GiB, the limit"},
		"vast checksums":  {zipped(start+header("SHA256SUMS", 2*memoryCap*mib)) + zeros(2*memoryCap), "a checksum does not match"},
		"more after it":   {zipped(start+sums) + zeros(2*memoryCap), "goes on after its last file"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDir(t)
			d.refused(d.run(harness.Muster, "restore", d.write("backup", test.file)), "cannot restore backup", test.says)
			if left, err := os.ReadDir(d.path); err != nil || len(left) != 1 {
				t.Errorf("the directory holds %v (%v), want the backup alone", left, err)
			}
		})
	}
}
