//go:build real

package packages

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

const (
	imagePrefix = "muster-test-packages-"
	clusterFile = `apiVersion: muster/v1
name: pkg
provider: {docker: {labels: {muster.test: "1"}}}
networks: [{name: ctlplane, cidr: 10.213.160.0/24}]
roles:
`
	lastWord = "tail -n 1 /var/log/muster-install.log"
)

func role(name, image, more string) string {
	return fmt.Sprintf("  - {name: %s, count: 1, image: %s%s%s}\n", name, imagePrefix, image, more)
}

// The coordinator on this machine runs from the older archive. Its nodes then serve as machines to install muster on.
func TestRealPackagesOnNodes(t *testing.T) {
	t.Parallel()
	older, newer := builds(t)
	prefix := older.unpack(t, "muster", "amd64")
	harness.Muster = prefix + "/bin/muster"
	t.Cleanup(func() {
		bash(t, "", `docker images --quiet --filter "reference=$1*" | xargs --no-run-if-empty docker rmi`, imagePrefix)
	})
	c := harness.Start(t)
	on := func(t *testing.T, role string) node { return node{t, "pkg-" + role + "-0"} }
	checkAgent := func(n node, origin string) {
		n.Helper()
		n.prints(lastWord, "muster-boot: installed: the agent came "+origin)
		n.prints("muster-agent --version", "muster-agent version "+older.version)
		harness.Contains(n.T, n.sh("cloud-init status --wait; journalctl --identifier muster-agent"), "status: done", "enrolled")
	}

	file := clusterFile + role("binary", "binary", "")
	bake(t, older, "binary", imagePrefix+"binary")
	for _, f := range formats {
		bake(t, older, f.name, imagePrefix+f.name)
		c.Write(f.name+".yaml", "#cloud-config\nwrite_files: ["+f.repository+"]\n")
		file += role(f.name, f.name, "") + role(f.name+"repo", f.name, ", agentFrom: repository, userData: ["+f.name+".yaml]")
	}
	c.Write("mistyped.yaml", clusterFile+role("a", "deb", ", agentFrom: repo"))
	c.Refuses([]string{"validate", "-f", "mistyped.yaml"}, "mistyped.yaml:6", "write coordinator, repository or image")
	c.Apply(file)

	t.Run("user-data picks the format", func(t *testing.T) {
		checkAgent(on(t, "binary"), "from 10.213.160.1:7847 (binary)")
		for _, f := range formats {
			for role, origin := range map[string]string{f.name: "10.213.160.1:7847", f.name + "repo": "a repository"} {
				n := on(t, role)
				checkAgent(n, "from "+origin+" ("+f.name+")")
				n.prints(fill(f.version, "muster-agent", ""), older.version+"-1")
				n.prints(fill(f.verify, "muster-agent", ""), "")
				harness.Contains(t, n.property("muster-agent", "FragmentPath"), "/lib/systemd/system/")
			}
		}
	})

	t.Run("snapshots share no identity", func(t *testing.T) {
		snapshot(t, on(t, "rpm").name, imagePrefix+"snapshot")
		// This one's agent is not the cluster's, so only agentFrom keeps it.
		bash(t, "", `docker cp "$1/bin/muster-agent" "$2:/tmp/"`, newer.unpack(t, "muster-agent", "amd64"), on(t, "binary").name)
		on(t, "binary").sh("mv /tmp/muster-agent /usr/bin/")
		snapshot(t, on(t, "binary").name, imagePrefix+"other")
		c.Apply(file + role("clone", "snapshot", "") + role("other", "other", ", agentFrom: image"))
		checkAgent(on(t, "clone"), "with the image")
		on(t, "other").prints("muster-agent --version", "muster-agent version "+newer.version)
		keys := map[string]bool{}
		for _, role := range []string{"rpm", "clone", "binary", "other"} {
			keys[on(t, role).sh(`grep -o '"key":"[^"]*' /var/lib/muster-agent/identity.json | sha256sum`)] = true
			c.AwaitPhase(on(t, role).name, "ready")
		}
		if len(keys) != 4 {
			t.Errorf("four nodes have %d keys", len(keys))
		}
		harness.Contains(t, on(t, "clone").sh("journalctl --unit muster-agent"), "this disk is a copy of another server's: node pkg-rpm-0", "status=78")
		c.Apply(file, "--allow-delete")
	})

	t.Run("user-data picks the architecture", func(t *testing.T) {
		n := on(t, "binary")
		install := func(machine string) string {
			n.put("/usr/local/bin/uname", "#!/bin/sh\necho "+machine+"\n")
			return "chmod +x /usr/local/bin/uname; sh /var/lib/muster-install/install.sh"
		}
		n.refuses("root", install("s390x"), "muster-boot: install: the coordinator has no agent for s390x")
		n.sh(install("aarch64"))
		n.prints("systemctl stop muster-agent; sha256sum </usr/bin/muster-agent", bash(t, prefix, "sha256sum <lib/muster/agent/arm64/muster-agent"))
	})

	t.Run("a repository's agent must be the cluster's", func(t *testing.T) {
		n := on(t, "debrepo")
		n.refuses("root", `dpkg --remove muster-agent
			sed -i "s/^amd64 binary .*/amd64 binary $(sha256sum </dev/null | cut -c 1-64)/" /var/lib/muster-install/source
			sh /var/lib/muster-install/install.sh`, "is not the agent "+older.version)
		equal(t, "the agent", n.property("muster-agent", "ActiveState"), "inactive")
	})

	// From here on the agents have no coordinator, which their watchdogs must not mind.
	c.Stop(syscall.SIGTERM)
	t.Run("watchdog", func(t *testing.T) {
		t.Parallel()
		on(t, "rpmrepo").checkWatchdog("muster-agent")
	})
	for _, f := range formats {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			machine{on(t, f.name), f, older, newer}.live()
		})
	}
}
