package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"mime"
	"mime/multipart"
	"net/mail"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/systemd"
)

var sumA, sumB = strings.Repeat("a", 64), strings.Repeat("b", 64)

func sample() Input {
	return Input{
		Config: wire.AgentConfig{
			Version: wire.AgentConfigVersion, Node: "c-worker-0", Coordinator: "[fd01::1]:7847", Token: "$(secret)\nMUSTER_END\n",
			RootCA: "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\nMUSTER_END\n",
		},
		Agent: release.Release{Version: "1.0~rc1", Files: map[string]release.Files{
			"arm64": {Binary: sumA}, "amd64": {Binary: sumB, RPM: sumA, Deb: sumB},
		}},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unpack builds the user-data, and returns its parts by file name.
func unpack(t *testing.T, in Input) map[string]string {
	t.Helper()
	data, err := Build(in)
	must(t, err)
	plain, err := gzip.NewReader(bytes.NewReader(data))
	must(t, err)
	message, err := mail.ReadMessage(plain)
	must(t, err)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	must(t, err)
	parts := map[string]string{}
	for reader := multipart.NewReader(message.Body, params["boundary"]); ; {
		p, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return parts
		}
		must(t, err)
		body, err := io.ReadAll(p)
		must(t, err)
		if bytes.ContainsFunc(body, func(r rune) bool { return r > '~' }) {
			t.Errorf("%s is not ASCII", p.FileName())
		}
		if p.Header.Get("Content-Transfer-Encoding") == "base64" {
			body, err = base64.StdEncoding.AppendDecode(nil, body)
			must(t, err)
		}
		parts[p.FileName()] = string(body)
	}
}

func TestSameInputGivesSameBytes(t *testing.T) {
	first, err := Build(sample())
	must(t, err)
	second, err := Build(sample())
	must(t, err)
	if !bytes.Equal(first, second) {
		t.Error("two builds differ")
	}
}

func TestSetupCarriesEachFileWhole(t *testing.T) {
	in := sample()
	parts := unpack(t, in)
	if len(parts) != 2 {
		t.Errorf("got %d parts, want no handler without the operator's parts", len(parts))
	}
	files := map[string]string{}
	for _, match := range regexp.MustCompile(`(?s)\nput (\d+) '?([^\s']+)'? <<'MUSTER_END'\n(.*?\n)MUSTER_END\n`).FindAllStringSubmatch(parts[setupName], -1) {
		files[match[1]+" "+match[2]] = match[3]
	}
	if ends := strings.Count(parts[setupName], "\nMUSTER_END\n"); ends != len(files) {
		t.Errorf("%d lines end a here-document, for %d files", ends, len(files))
	}
	var config wire.AgentConfig
	must(t, json.Unmarshal([]byte(files["600 "+wire.AgentConfigPath]), &config))
	if diff := cmp.Diff(in.Config, config); diff != "" {
		t.Error(diff)
	}
	for name, want := range map[string]string{
		"644 /var/lib/muster-install/muster-agent.service": systemd.AgentUnit,
		"644 /var/lib/muster-install/source": "coordinator 1.0~rc1 https://[fd01::1]:7847/v1/agent/\n" +
			"amd64 binary " + sumB + "\namd64 rpm " + sumA + "\namd64 deb " + sumB + "\narm64 binary " + sumA + "\n",
	} {
		if files[name] != want {
			t.Errorf("%s = %q, want %q", name, files[name], want)
		}
	}
}

func TestUser(t *testing.T) {
	type user struct {
		Name, Sudo string
		Keys       []string `yaml:"ssh_authorized_keys"`
	}
	type config struct {
		User        user
		Keys        []string `yaml:"ssh_authorized_keys"`
		DisableRoot *bool    `yaml:"disable_root"`
	}
	const sudo = "ALL=(ALL) NOPASSWD:ALL"
	keys := []string{"ssh-ed25519 AAAA zoë: #1 🔑", "command=\"a\\b\" ssh-rsa BBBB\nruncmd: [reboot]"}
	for name, want := range map[string]config{
		"no":   {User: user{"no", sudo, keys}},
		"root": {User: user{"root", sudo, keys}, DisableRoot: new(false)},
		"":     {Keys: keys},
	} {
		in := sample()
		in.SSHUser, in.SSHKeys = name, keys
		var got config
		must(t, yaml.Unmarshal([]byte(unpack(t, in)[configName]), &got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("user %q: %s", name, diff)
		}
	}
}

func TestHostName(t *testing.T) {
	fits := strings.Repeat("n", maxHostname-len(".example.test"))
	for node, want := range map[string]string{"no": "no.example.test", fits: fits + ".example.test", fits + "n": fits + "n"} {
		in := sample()
		in.Config.Node, in.Domain = node, "example.test"
		var got map[string]any
		must(t, yaml.Unmarshal([]byte(unpack(t, in)[configName]), &got))
		if diff := cmp.Diff(map[string]any{"hostname": node, "fqdn": want}, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	noise := make([]byte, 50_000)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	must(t, err)
	for want, spoil := range map[string]func(*Input){
		`c-worker-0: it is 7\d{4} bytes .* Nova takes 65535`: func(in *Input) { in.SSHKeys = []string{base64.StdEncoding.EncodeToString(noise)} },
		"a SHA-256 in hex": func(in *Input) { in.Agent.Files["arm64"] = release.Files{Binary: sumA + "\nMUSTER_END"} },
		"needs a version":  func(in *Input) { in.Agent.Version = "" },
		"from no package":  func(in *Input) { in.AgentFrom = cluster.FromRepository },
		"not host:port":    func(in *Input) { in.Config.Coordinator = "a b:1" },
		"not PEM":          func(in *Input) { in.Config.RootCA = "" },
	} {
		in := sample()
		spoil(&in)
		if _, err := Build(in); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("error = %v, want %s", err, want)
		}
	}
}
