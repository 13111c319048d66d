package specfile_test

import (
	"encoding/base64"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/coordinator/internal/workload"
	"github.com/muster/muster/internal/cluster"
)

// withoutOctavia follows the recipe's own comment.
func withoutOctavia(file string) string {
	before, rest, _ := strings.Cut(file, "# Where the cloud has no Octavia, replace the next two lines with: ")
	instead, rest, _ := strings.Cut(rest, "\n")
	_, after, _ := strings.Cut(rest, "\n\n")
	return before + instead + "\n" + after
}

// Real Kubernetes runs the recipe in test/kubernetes, which CI has no time for.
func TestEveryTemplateOfTheKubernetesRecipeRenders(t *testing.T) {
	address := netip.MustParseAddr
	shared := cluster.SharedIP{Address: address("192.168.99.5"), FloatingIP: address("10.213.252.5")}
	// A node chooses what it publishes.
	const ca, admin = "CA\n", "KEY\n}, exec: {command: evil}}]\n"
	known := workload.Values{
		SharedIPs: cluster.SharedIPs{cluster.BalancerKey("api"): shared, cluster.VirtualIPKey("api"): shared},
		Published: map[string]map[string][]byte{"control": {"ca": []byte(ca), "admin": []byte(admin)}},
	}
	asItIs := func(file string) string { return file }
	for _, c := range []struct {
		provider    string
		edit        func(string) string
		api, server string
	}{
		{"openstack", asItIs, "API=192.168.99.5 FLOATING=10.213.252.5 VIRTUAL=false", "10.213.252.5"},
		{"openstack", withoutOctavia, "API=192.168.99.5 FLOATING=10.213.252.5 VIRTUAL=true", "10.213.252.5"},
		{"docker", asItIs, "API=10.213.1.250 FLOATING= VIRTUAL=true", "10.213.1.250"},
	} {
		data, err := specfile.Recipe("kubernetes", c.provider, "null")
		if err != nil {
			t.Fatal(err)
		}
		b, err := specfile.Load(write(t, map[string]string{"cluster.yaml": c.edit(string(filledIn(data)))}))
		if err != nil {
			t.Fatal(err)
		}
		known.Members = map[string][]workload.Member{}
		for _, node := range b.Spec.Nodes() {
			known.Members[node.Role.Name] = append(known.Members[node.Role.Name], workload.Expected(&b.Spec, node, nil))
		}
		for _, node := range b.Spec.Nodes() {
			scripts := scriptsOf(t, b, node, known)
			for _, want := range []string{c.api, "PROVIDER_ID=" + c.provider + ":///", "{name: " + node.Name + ","} {
				if !strings.Contains(strings.Join(scripts, "\n"), want) {
					t.Errorf("%s on %s lacks %q", node.Name, c.provider, want)
				}
			}
			for _, script := range scripts {
				check := exec.Command("bash", "-n")
				check.Stdin = strings.NewReader(script)
				if said, err := check.CombinedOutput(); err != nil || len(said) > 0 {
					t.Errorf("bash says %v, %s of:\n%s", err, said, script)
				}
			}
		}

		output, private, err := workload.Output(b, "kubeconfig", known)
		if err != nil || !private {
			t.Fatalf("the kubeconfig: %v; private: %t", err, private)
		}
		var config struct {
			Clusters, Users []struct {
				Name          string
				Cluster, User map[string]string
			}
		}
		if err := yaml.Unmarshal(output, &config); err != nil {
			t.Fatalf("%v in:\n%s", err, output)
		}
		encoded, api, user := base64.StdEncoding.EncodeToString, config.Clusters[0], config.Users[0].User
		if api.Name != "null" || api.Cluster["server"] != "https://"+c.server+":6443" || api.Cluster["certificate-authority-data"] != encoded([]byte(ca)) ||
			len(user) != 2 || user["client-key-data"] != encoded([]byte(admin)) {
			t.Errorf("on %s, the kubeconfig is:\n%s", c.provider, output)
		}
	}
}

// scriptsOf returns a node's files, and all else that a shell runs for it.
func scriptsOf(t *testing.T, b *cluster.Bundle, node cluster.Node, known workload.Values) []string {
	role := node.Role
	w := workload.NewRenderer(workload.Compile(b, role, known)).For(workload.Own{Member: workload.Expected(&b.Spec, node, nil)})
	if w.Awaited != "" || w.Mistake != "" || len(w.Files) != len(role.Files) {
		t.Fatalf("%s gets %d files, awaits %q and has the mistake %q", node.Name, len(w.Files), w.Awaited, w.Mistake)
	}
	scripts := []string{role.PreConfig.Command, role.ConfigCommand.Command, role.Health.Command, role.Hooks.Drain.Command, role.Hooks.Leave.Command,
		role.Hooks.Undrain.Command, role.Setup.First.Command, role.Setup.Invite.Command, role.Setup.Others.Command}
	for _, file := range w.Files {
		scripts = append(scripts, string(file.Contents))
	}
	return scripts
}
