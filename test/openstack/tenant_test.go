//go:build real

package openstack

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

// TestRealTenantExample is one story because booting the cluster is most of the cost.
func TestRealTenantExample(t *testing.T) {
	t.Parallel()
	l, defaults := startContainers(t)
	if err := os.CopyFS(l.Dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	file := l.tenantExample(defaults)

	t.Log("the example comes up, and its worker has no way to the coordinator but the router's own address")
	l.Apply(file)
	l.checkReady(6)
	if n := l.Node(l.node("worker-0")); n.FloatingIP != "" {
		t.Errorf("the worker has the floating IP %s", n.FloatingIP)
	}
	l.PlanIsEmpty()

	t.Log("the worker gains a floating IP, and a node joins for each security group that the example lacks")
	l.Apply(harness.ReplaceEach(t, file, "    floatingIP: false\n", "") + otherHostTypes)
	l.checkReady(9)
	nodes := map[string]guest{}
	for _, n := range l.Nodes() {
		suffix := strings.TrimPrefix(n.Name, l.name+"-")
		nodes[suffix] = l.container(suffix)
	}

	t.Log("masters and workers have their configs from the load balancer")
	balancer, _ := l.cloud.balancer(l.name + "-api-lb")
	for suffix, kind := range map[string]string{
		"master-0": "master", "master-1": "master", "master-2": "master", "infra-0": "worker", "worker-0": "worker",
	} {
		got := nodes[suffix].run("cat /etc/test/kind; getent ahostsv4 " + l.apiName() + " | cut -d ' ' -f 1 | uniq")
		if want := kind + "\n" + balancer; got != want {
			t.Errorf("%s has the kind and the API's addresses %q, want %q", suffix, got, want)
		}
	}

	t.Log("Ansible reaches every node by its floating IP")
	l.checkAnsible(nodes)

	t.Log("only the right ports are open")
	l.checkPorts(nodes)

	l.destroyLeavesNothing()
}

const otherHostTypes = `
  - {name: store, count: 1, hostType: etcd, volume: {size: 0}}
  - {name: proxy, count: 1, hostType: lb, volume: {size: 0}}
  - {name: gluster, count: 1, hostType: cns, volume: {size: 0}}
`

func (l *lab) apiName() string { return "api-int." + l.name + ".example.test" }

// tenantExample fits the example to the lab. Masters and workers know their configs only by the name of the load balancer.
func (l *lab) tenantExample(defaults []string) string {
	example, err := os.ReadFile("../../examples/openstack-tenant.yaml")
	if err != nil {
		l.T.Fatal(err)
	}
	for _, kind := range []string{"master", "worker"} {
		l.Write(kind+".ign", `{"ignition": {"version": "3.2.0"},
			"storage": {"files": [{"path": "/etc/test/kind", "contents": {"source": "data:,`+kind+`%0A"}}]}}`)
	}
	withConfig := func(kind string) string {
		return "    kind: " + kind + "\n    ignition: {url: 'https://" + l.apiName() + ":49500/config/" + kind + "'}\n"
	}
	return harness.ReplaceEach(l.T, string(example),
		"\nname: tenant\n", "\nname: "+l.name+"\n",
		"coordinator.example.test", l.coordinator,
		"mycloud", "lab",
		"loadBalancer: {}", "loadBalancer: {provider: ovn}",
		"10.0.0.0/8", operators,
		"    nameservers: [192.168.99.53]\n", "",
		"192.168.99.", "10.213.141.",
		"  image: centos-stream-9\n", "  "+strings.Join(defaults, "\n  ")+"\n",
		"  keyName: ops\n  sshUser: cloud-user\n", "",
		`{url: "https://configs.example.test/bootstrap.ign"}`, "{file: bootstrap.ign}\n    serve: {master: master.ign, worker: worker.ign}",
		"    kind: master\n", withConfig("master"),
		"    kind: worker\n", withConfig("worker"),
	)
}

func (l *lab) checkReady(count int) {
	l.T.Helper()
	nodes := l.Nodes()
	if len(nodes) != count {
		l.T.Fatalf("the roster has %+v, want %d nodes", nodes, count)
	}
	for _, n := range nodes {
		if n.Phase != "ready" {
			l.T.Fatalf("the roster has %+v, want it ready", n)
		}
	}
}

// checkAnsible has Ansible log in with muster's inventory and host keys, and say where it went and whom it found there.
func (l *lab) checkAnsible(nodes map[string]guest) {
	ctx, cancel := context.WithTimeout(l.T.Context(), l.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, "ansible", "all", "--inventory", harness.Inventory, "--private-key", "key", "--one-line",
		"--timeout", "60", "--module-name", "command", "--args", "sh -c 'echo $(hostname --short) at {{ ansible_host }}.'")
	command.Dir = l.Dir
	command.Env = append(os.Environ(), "MUSTER_STATE_DIR="+l.StateDir, "MUSTER_KNOWN_HOSTS=keys", "LC_ALL=C.UTF-8",
		"ANSIBLE_HOME="+l.Dir, "ANSIBLE_SSH_ARGS=-F none -o IdentitiesOnly=yes", "ANSIBLE_PIPELINING=True",
		"ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3")
	result := harness.Capture(command)
	if err := result.Err(); err != nil {
		l.T.Fatalf("ansible: %v", err)
	}
	for _, node := range nodes {
		harness.Contains(l.T, result.Stdout, node.name+" at "+node.address+".")
	}
}
