package process

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

// secrets has the name of each, by each spelling.
type secrets map[string]string

func (s secrets) add(name string, value []byte) {
	for _, spelling := range []string{string(value), base64.RawStdEncoding.EncodeToString(value), base64.RawURLEncoding.EncodeToString(value),
		hex.EncodeToString(value), strings.Trim(fmt.Sprintf("%d", value), "[]")} {
		s[spelling] = name
	}
}

func (s secrets) make(name string) string {
	value := rand.Text()
	s.add(name, []byte(value))
	return value
}

func (s secrets) in(text string) (names []string) {
	for spelling, name := range s {
		if strings.Contains(text, spelling) {
			names = append(names, name)
		}
	}
	return names
}

var storedKey = regexp.MustCompile(`"(key|tokenKey)":"([^"]{40,})"`)

// collect adds those that muster has made.
func (s secrets) collect(f fleet) {
	for _, n := range f.Nodes() {
		node := f.Impersonate(n.Name)
		s.add("a token", []byte(node.Config.Token))
		s.add("a node's key", node.Key)
		s.add("a node's key", node.Key.Seed())
		s.add("the gossip key", node.Keyring.Gossip[0])
	}
	store, err := os.ReadFile(filepath.Join(f.StateDir, "muster.db"))
	must(f.T, err)
	found := storedKey.FindAllStringSubmatch(string(store), -1)
	must(f.T, equal(len(found) >= 3, true))
	for _, match := range found {
		if key, err := base64.StdEncoding.DecodeString(match[2]); err == nil { // or a stale page has cut it short
			s.add("the store's "+match[1], key)
		}
	}
}

func TestNoSecretIsShown(t *testing.T) {
	f, known, shown := start(t), secrets{}, map[string]string{}
	certificate, certificatePEM := selfSigned(t, "127.0.0.1")
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	must(t, err)
	known.add("the service's key", key)
	known.add("the service's key", certificate.PrivateKey.(ed25519.PrivateKey).Seed())
	f.Write("service.pem", certificatePEM)
	f.Write("service.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	run := func(args ...string) {
		result := f.Try(args...)
		if result.Code != 0 || result.Stdout == "" {
			t.Errorf("muster %v: %+v", args, result)
		}
		shown[fmt.Sprint("muster ", args)] += result.Stdout + result.Stderr
	}
	for range 2 { // the second plan changes every secret
		f.Write("aws", known.make("the AWS key"))
		f.Write("worker.ign", fmt.Sprintf(`{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "/etc/pull", "mode": 384, "contents": {"source": "data:,%s"}}]}}`,
			known.make("a file of the Ignition config")))
		f.Write("cluster.yaml", f.file(`extraConfig: {password: %s}
roles:
  - {name: bootstrap, kind: bootstrap, count: 1, ignition: {file: bootstrap.ign}, serve: {master: master.ign, worker: worker.ign}, rollout: {minReady: 1ms}}
  - {name: Worker, kind: worker, count: 1, extraConfig: {db: {password: %s}}, aws: {accessKeyID: AKIA, secretAccessKeyFile: aws},
     tls: {certificateFile: service.pem, keyFile: service.key}, rollout: {minReady: 1ms}}`, known.make("extraConfig"), known.make("a role's extraConfig")))
		run("plan", "-f", "cluster.yaml")
		run("plan", "-f", "cluster.yaml", "-o", "json")
		run(applyYes...)
		known.collect(f)
	}
	run("rotate")
	known.collect(f)
	const node = "demo-worker-0"
	for _, command := range []string{"nodes", "nodes -o json", "events", "events -o json", "why " + node, "why -o json " + node, "logs " + node,
		"logs demo-bootstrap-0", "doctor", "inventory --list", "inventory --format ini", "inventory --format yaml", "inventory --style tripleo",
		"inventory --style openshift-ansible"} {
		run(strings.Fields(command)...)
	}
	base, pageKey, _ := strings.Cut(strings.TrimSpace(f.Run("page")), "#key=")
	known.add("the page's key", []byte(pageKey))
	for _, path := range []string{"", "metrics", "v1/status", "v1/events", "v1/nodes/" + node + "/why"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, base+path, nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+pageKey)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		must(t, err)
		must(t, equal(response.Status+" "+path, "200 OK "+path))
		shown["the page's /"+path] = string(body)
	}
	shown["the daemon's log"] = f.DaemonLog()
	for _, n := range f.Nodes() {
		for _, file := range []string{"cmdline", "environ"} {
			data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", f.AgentPID(n.Name), file))
			must(t, err)
			shown[n.Name+"'s "+file] = string(data)
		}
	}
	// Each node's root stands for a machine's, so only the modes below it count.
	must(t, filepath.WalkDir(f.StateDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // a temporary file has gone
		} else if info, err := entry.Info(); err == nil && (info.Mode()&0o004 != 0 || entry.Name() == wire.ProcessLog) {
			data, _ := os.ReadFile(path)
			shown[path] = string(data)
		}
		return nil
	}))

	for where, text := range shown {
		if names := known.in(text); len(names) > 0 {
			t.Errorf("%s shows %v", where, names)
		}
	}
	private := f.read(node, wire.AgentConfigPath) + f.read(node, "etc/pull") + f.read(node, "etc/kubernetes/kubelet-env") + f.read(node, wire.AgentStateDir+"/keyring.json")
	harness.Contains(t, fmt.Sprint(known.in(private)), "a token", "a file of the Ignition config", "the AWS key", "the gossip key")
}
