package roster

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/muster/muster/internal/wire"
)

const hostile = "{{ lookup('pipe', 'id') }}\"'\n\r\x1b[2J\u202e@revoked *"

// fill puts the text into every string of a value, so that a field added later is tested too.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(hostile)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fill(field)
			}
		}
	}
}

func TestEveryTextOfAReportBecomesOnePrintableLine(t *testing.T) {
	var report wire.Report
	fill(reflect.ValueOf(&report).Elem())
	var n Node
	n.Report = CleanReport(report)
	kept, err := json.Marshal(n.Report)
	if err != nil || !strings.Contains(string(kept), "lookup") {
		t.Fatalf("the report is %s (%v)", kept, err)
	}
	// Escaped once, a control character is JSON's own; escaped twice, it is text.
	plain := strings.ReplaceAll(string(kept), `\\`, "")
	for _, control := range []string{`\n`, `\r`, `\u001b`, "\u202e"} {
		if strings.Contains(plain, control) {
			t.Errorf("%q is left in %s", control, kept)
		}
	}
}

func TestAHostKeyIsAKeyAndNothingElse(t *testing.T) {
	public, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	if err != nil {
		t.Fatal(err)
	}
	key := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
	var n Node
	n.Report = CleanReport(wire.Report{HostKeys: []string{hostile, key + "\nother-host " + key, "@cert-authority " + key + " " + hostile, "ssh-rsa AAAA"}})
	if want := []string{key, key}; !reflect.DeepEqual(n.Report.HostKeys, want) {
		t.Errorf("got %q, want %q", n.Report.HostKeys, want)
	}
}

func TestAVolumePathIsALinkByIDAndNothingElse(t *testing.T) {
	const dir = "/dev/disk/by-id/"
	for path, kept := range map[string]bool{
		dir + "virtio-3f2c9d1e-7b4a-4c55-9":                                   true,
		dir + "scsi-0QEMU_QEMU_HARDDISK_3f2c9d1e-7b4a-4c55-9e10-aabbccddeeff": true,
		"/dev/vda":                     false,
		dir:                            false,
		dir + "..":                     false,
		dir + "a/../../../vda":         false,
		dir + "a /dev/vda":             false,
		dir + "a\n":                    false,
		dir + "$(id)":                  false,
		dir + "a{{x}}":                 false,
		dir + strings.Repeat("a", 256): false,
	} {
		var n Node
		n.Report = CleanReport(wire.Report{VolumePath: path})
		if got := n.Report.VolumePath; (kept && got != path) || (!kept && got != "") {
			t.Errorf("%q became %q", path, got)
		}
	}
}

func FuzzReport(f *testing.F) {
	var seed wire.Report
	fill(reflect.ValueOf(&seed).Elem())
	data, err := json.Marshal(seed)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var report wire.Report
		if json.Unmarshal(data, &report) != nil {
			return
		}
		var n Node
		n.Report = CleanReport(report)
		kept, err := json.Marshal(n.Report)
		if err != nil {
			t.Fatalf("the report cannot be stored: %v", err)
		}
		for decoder := json.NewDecoder(bytes.NewReader(kept)); ; {
			token, err := decoder.Token()
			if err != nil {
				return
			} else if s, _ := token.(string); len(s) > maxHostKey || strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Fatalf("the report keeps %q", s)
			}
		}
	})
}
