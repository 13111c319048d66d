//go:build real

package docker

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

// The role asks for much, so that there is much for an adopted server not to do.
const adoptingFile = `apiVersion: muster/v1
name: tryout
domain: example.test
provider: {none: {}}
coordinator: {address: 10.213.170.1}
networks: [{name: ctlplane, cidr: 10.213.170.0/24}]
roles:
  - name: Compute
    kind: worker
    count: 0
    sshUser: nobody-here
    ignition: {file: worker.ign}
    firewall: {block: true}
    etcdUser: true
    extraConfig: {answer: 42}
    upgradeInit: touch /etc/upgrade-init-ran
    preConfig: touch /etc/pre-config-ran
    configCommand: touch /etc/config-command-ran
    hooks: {drain: touch /etc/drain-ran}
`

// surveyServer prints a line for each file, rule, network setting, address, route and running service.
const surveyServer = `
find / -xdev \( -path /var/log -o -path /var/lib/docker -o -path /var/lib/containerd \) -prune -o \
	-type d -printf '%p dir %m %U\n' -o -printf '%p %y %m %U %s %T@ %C@ %l\n'
nft --stateless list ruleset | sed 's/^/nft /'
grep -r . /proc/sys/net/ipv4/conf /proc/sys/net/ipv4/ip_forward
ip -oneline address | sed 's/^/address /'
ip route | sed 's/^/route /'
for unit in $(systemctl list-units --type=service --state=running --plain --no-legend | cut -d' ' -f1); do
	echo "$unit $(systemctl show --value --property=InvocationID "$unit")"
done
docker inspect --format 'origin-node {{.State.Running}} {{.State.StartedAt}}' origin-node`

var agentsOwn = []string{"/usr/bin/muster-agent", "/etc/muster", "/etc/muster/agent.json", "/var/lib/muster-agent", "muster-agent.service",
	"/lib/systemd/system/muster-agent.service", "/usr/lib/systemd/system/muster-agent.service", "/etc/systemd/system/multi-user.target.wants/muster-agent.service"}

// changedSince names what differs on a server, other than the agent's own.
func (l lab) changedSince(server, before string) (changed []string) {
	lines := map[string]int{}
	for line := range strings.SplitSeq(before, "\n") {
		lines[line]--
	}
	for line := range strings.SplitSeq(l.sh(server, surveyServer), "\n") {
		lines[line]++
	}
	for line, difference := range lines {
		if name, _, _ := strings.Cut(line, " "); difference != 0 && !slices.Contains(agentsOwn, name) && !strings.HasPrefix(name, "/var/lib/muster-agent/") {
			changed = append(changed, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(changed)))
}

// runForeignServer starts a container as someone else's tools would have, with a node container running in it.
func (l lab) runForeignServer(name, address string) {
	l.program("docker", "network", "create", "--internal", "--label=muster.test=1", "--subnet=10.213.170.0/24", name)
	l.T.Cleanup(func() { l.program("docker", "network", "rm", name) })
	l.program("docker", "run", "--detach", "--tty", "--name="+name, "--hostname="+name, "--label=muster.test=1", "--network="+name, "--ip="+address,
		"--dns=127.0.0.1", "--cgroupns=private", "--cap-add=SYS_ADMIN", "--cap-add=NET_ADMIN", "--security-opt=seccomp=unconfined",
		"--security-opt=apparmor=unconfined", "--tmpfs=/run:exec", "--tmpfs=/run/lock", "--volume=/var/lib/docker", "--stop-signal=SIGRTMIN+3", image)
	l.T.Cleanup(func() { l.program("docker", "rm", "--force", "--volumes", name) })
	l.Eventually("the server has booted", func() error {
		return l.trySh(name, "systemctl is-system-running | grep -E 'running|degraded'").Err()
	})
	// A timer would change files of its own accord.
	l.sh(name, "systemctl stop '*.timer'; ssh-keygen -A; systemctl start docker; tar -C / -c bin/busybox | docker import - busybox; "+
		createContainer+"; docker start origin-node")
}

func TestRealAdoptionChangesNothingOnTheServer(t *testing.T) {
	queue.Join(t)
	const server, address = "tryout-old-0", "10.213.170.50"
	l := start(t, "tryout")
	l.runForeignServer(server, address)
	before := l.sh(server, surveyServer)
	harness.Contains(t, before, "\n/etc/hosts f ", "\ndocker.service ", "\norigin-node true", "/ip_forward:")
	join := func(file string) harness.Result {
		return l.TryProgram(file, "docker", "exec", "--interactive", server, "muster-agent", "join")
	}
	awaitRefusal := func(l lab) {
		l.Eventually("the coordinator refuses its certificate", func() error {
			return l.trySh(server, "muster-agent status | grep 'does not know this node'").Err()
		})
		l.Equal("nodes", len(l.Nodes()), 0)
	}

	l.Write("worker.ign", `{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "/etc/ignition-ran"}]}}`)
	l.Apply(adoptingFile)
	l.stage("it joins", func(l lab) {
		file := l.Run("adopt", "Compute", server, "--yes")
		l.install(server, harness.Agent, "/usr/bin/muster-agent", "755")
		harness.Contains(l.T, join(file).Stderr, "nothing was changed", "install the agent's package first")
		l.install(server, "../../systemd/muster-agent.service", "/usr/lib/systemd/system/muster-agent.service", "644")
		harness.Contains(l.T, join(l.Run("adopt", "Compute", "another", "--yes")).Stderr, "this server is named "+server)
		l.Run("remove", "another", "--yes")
		harness.Contains(l.T, l.Output("join", join(file)), "has joined role Compute")

		n := l.Await(server, "is ready", func(n harness.Node) bool { return n.Phase == "ready" && n.Container.State == "running" })
		l.Equal("its address and newness", fmt.Sprint(n.Addresses, n.New), "map[ctlplane:"+address+"] false")
		l.Equal("Compute", l.Group("Compute"), []string{server})
		l.Equal("new_nodes", len(l.Group("new_nodes")), 0)
		for _, style := range []string{"tripleo", "openshift-ansible", "launcher"} {
			harness.Contains(l.T, l.Run("inventory", "--list", "--style", style), server, address)
		}
		harness.Contains(l.T, l.Run("hosts"), address+" "+server+".example.test")
		harness.Contains(l.T, l.Run("known-hosts"), address, l.sh(server, "cut -d' ' -f2 /etc/ssh/ssh_host_ed25519_key.pub"))
		l.Equal("the config's mode", l.sh(server, "stat -c %a /etc/muster/agent.json"), "600")
		l.Equal("changed", l.changedSince(server, before), []string(nil))
		containers, networks := l.owned()
		l.Equal("what muster made", len(containers)+len(networks), 0)
	})
	l.stage("it runs a command only if its role allows that", func(l lab) {
		l.Refuses([]string{"exec", "--", "touch", "/run/exec-ran"}, "refused", "adoptedExec")
		l.Refuses([]string{"reboot", server, "--yes"}, "never reboots")
		l.sh(server, "test ! -e /run/exec-ran")
		l.Apply(adoptingFile + "    adopted: [" + server + "]\n    adoptedExec: true\n")
		l.Equal("the output", l.Run("exec", "hostname"), server+": "+server+"\n")
	})

	l.stage("it outlives remove", func(l lab) {
		l.Run("remove", server, "--yes")
		awaitRefusal(l)
		l.Equal("changed", l.changedSince(server, before), []string(nil))
	})
	stepsWrite := []string{"/etc/.hosts.muster", "/etc/hosts", "/etc/pre-config-ran"}
	l.stage("it runs the steps that it is asked to", func(l lab) {
		l.Output("join", join(l.Run("adopt", "Compute", server, "--yes")))
		l.Apply(adoptingFile + "    adopted: [" + server + "]\n    adoptedSteps: [hosts, pre-config]\n")
		l.Equal("changed", l.changedSince(server, before), stepsWrite)
	})
	l.stage("it outlives destroy", func(l lab) {
		l.Run("destroy", "--yes")
		awaitRefusal(l)
		l.Equal("changed", l.changedSince(server, before), stepsWrite)
		l.sh(server, "systemctl disable --now muster-agent; rm -r /etc/muster/agent.json /var/lib/muster-agent")
		l.Equal("the agent", strings.TrimSpace(l.trySh(server, "systemctl is-active muster-agent").Stdout), "inactive")
	})
}

// install does without docker cp, which touches the container's resolv.conf.
func (l lab) install(server, from, to, mode string) {
	data, err := os.ReadFile(from)
	if err != nil {
		l.T.Fatal(err)
	}
	l.put(server, to, string(data))
	l.sh(server, "chmod "+mode+" "+to)
}
