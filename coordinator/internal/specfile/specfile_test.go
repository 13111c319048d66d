package specfile_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/internal/cluster"
)

const (
	wholeConfig   = `{"ignition": {"version": "3.2.0"}, "systemd": {"units": [{"name": "a.service", "contents": "[Service]\nExecStart=/bin/true\n"}]}}`
	pointerConfig = `{"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "https://api-int.example.test:22623/config/worker"}]}}}`
	disksConfig   = `{"ignition": {"version": "3.2.0"}, "storage": {"disks": [{"device": "/dev/vdb"}]}}`
)

// write puts files in a new directory, and returns the path of its cluster.yaml.
func write(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "cluster.yaml")
}

func certificate(t *testing.T) string {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return block("CERTIFICATE", der)
}

func block(kind string, data []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}))
}

// head is five lines, so the first role is on line 6.
const head = `apiVersion: muster/v1
name: demo
provider: {process: {}}
networks: [{name: ctlplane, cidr: 127.9.0.0/24}]
roles:
`

func TestContents(t *testing.T) {
	ca := certificate(t)
	files := map[string]string{
		"whole.ign": wholeConfig, "pointer.ign": pointerConfig, "disks.ign": disksConfig, "cut.ign": wholeConfig[:50], "empty": "",
		"ca.pem": "# two of them\n" + ca + strings.ReplaceAll(ca, "\n", "\r\n"), "cut.pem": ca + ca[:100],
		"key.pem": ca + block("PRIVATE KEY", []byte("secret")), "junk.pem": block("CERTIFICATE", []byte("junk")),
	}
	const plain = "- {name: a, count: 1}\n"
	for name, tc := range map[string]struct {
		rest string
		want []string
	}{
		"whole config":       {"- {name: a, count: 1, ignition: {file: whole.ign}}", nil},
		"pointer on a role":  {"- {name: a, count: 1, ignition: {file: pointer.ign}}", nil},
		"cut config":         {"- {name: a, count: 1, ignition: {file: cut.ign}}", []string{":6: roles[0].ignition.file: cut.ign: cannot read the Ignition config"}},
		"empty config":       {"- {name: a, count: 1, ignition: {file: empty}}", []string{"it is empty"}},
		"missing config":     {"- {name: a, count: 1, ignition: {file: none.ign}}", []string{"there is no such file"}},
		"unsupported":        {"- {name: a, count: 1, ignition: {file: disks.ign}}", []string{":6: roles[0].ignition.file: disks.ign, for role a: cannot apply"}},
		"ignored":            {"- {name: a, count: 1, ignition: {file: disks.ign, ignore: disks}}", nil},
		"mistyped ignore":    {"- {name: a, count: 1, ignition: {file: whole.ign, ignore: disk}}", []string{`"disk" cannot be ignored`}},
		"pointer served":     {"- {name: b, kind: bootstrap, count: 1, serve: {worker: pointer.ign}}", []string{":6: roles[0].serve.worker: pointer.ign only points to another server"}},
		"bad config served":  {"- {name: b, kind: bootstrap, count: 1, serve: {master: cut.ign}}", []string{"roles[0].serve.master: cut.ign: cannot read"}},
		"once from defaults": {plain + "- {name: b, count: 1}\ndefaults: {ignition: {file: disks.ign}}", []string{":8: defaults.ignition.file: disks.ign"}},
		"served, by role": {`- {name: b, kind: bootstrap, count: 1, serve: {master: whole.ign, worker: disks.ign}}
- {name: m, kind: master, count: 1}
- {name: ignores, kind: worker, count: 1, ignition: {ignore: [disks]}}
- {name: own, kind: worker, count: 1, ignition: {file: whole.ign}}
- {name: applies, kind: worker, count: 1}`, []string{":6: roles[0].serve.worker: disks.ign, for role applies"}},
		"CA":                 {plain + "endpoint: {caFile: ca.pem}", nil},
		"CA not PEM":         {plain + "endpoint: {caFile: whole.ign}", []string{":7: endpoint.caFile: cannot use whole.ign: it holds no PEM certificate"}},
		"CA cut short":       {plain + "endpoint: {caFile: cut.pem}", []string{"cut short"}},
		"CA with key":        {plain + "endpoint: {caFile: key.pem}", []string{"keep only the certificates"}},
		"CA damaged":         {"- {name: a, count: 1, ignition: {url: 'https://example.test/a', caFile: junk.pem}}", []string{"roles[0].ignition.caFile: cannot use junk.pem: certificate 1 is damaged"}},
		"CA of a repository": {"- {name: a, count: 1, repos: [{name: r, url: 'https://example.test/r', caFile: key.pem}]}", []string{":6: roles[0].repos[0].caFile: cannot use key.pem"}},
		"one list": {"- {name: a, count: -1}\n- {name: b, count: 1, ignition: {file: cut.ign}}\ndomian: x",
			[]string{":6: roles[0].count", ":7: roles[1].ignition.file", ":8: domian"}},
	} {
		t.Run(name, func(t *testing.T) {
			files := maps.Clone(files)
			files["cluster.yaml"] = head + tc.rest
			_, err := specfile.Load(write(t, files))
			var got []string
			if err != nil {
				got = strings.Split(err.Error(), "\n")
			}
			if len(got) != len(tc.want) {
				t.Fatalf("got %q, want %q", got, tc.want)
			}
			for i, want := range tc.want {
				if !strings.Contains(got[i], want) {
					t.Errorf("got %q, want %q", got[i], want)
				}
			}
		})
	}
}

func TestCheckLooksAtContents(t *testing.T) {
	b, err := specfile.Load(write(t, map[string]string{"a.ign": wholeConfig, "cluster.yaml": head + "- {name: a, count: 1, ignition: {file: a.ign}}"}))
	if err != nil {
		t.Fatal(err)
	}
	if err := specfile.Check(b); err != nil {
		t.Fatal(err)
	}
	b.Files["a.ign"] = []byte(disksConfig)
	var mistakes *cluster.Error
	if err := specfile.Check(b); !errors.As(err, &mistakes) || !strings.HasPrefix(err.Error(), "roles[0].ignition.file: a.ign, for role a") {
		t.Errorf("Check = %v, want the disks refused", err)
	}
}
