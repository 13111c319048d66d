//go:build real

package docker

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

const (
	firstRelease = "444c8f0"
	firstVersion = "0.1.0"
)

// releasedCluster was made by the first release, with two nodes whose role has two SSH keys and every kind of secret.
type releasedCluster struct {
	lab
	nodes []string
}

const releasedSecrets = `
    aws: {accessKeyID: AKIA1, secretAccessKeyFile: aws}
    tls: {certificateFile: tls.crt, keyFile: tls.key, caFiles: [ca.crt]}
    extraConfig: {password: hush-hiera}`

func (c releasedCluster) spec(rest string, keys ...string) string {
	var lines []string
	for _, name := range keys {
		line, err := os.ReadFile(filepath.Join(c.Dir, name+".pub"))
		if err != nil {
			c.T.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%q", line))
	}
	return c.file(`
networks: [{name: ctlplane, cidr: 10.213.60.0/24}]
roles:
  - name: worker
    kind: worker
    count: 2
    image: %s
    ignition: {file: worker.ign}
    preNetwork: echo hook >>/root/ran
    rollout: {minReady: 1ms}
    sshUser: ops
    sshKeys: [%s]%s
`, image, strings.Join(lines, ", "), rest)
}

// traces changes when anything that muster put on the nodes does, or when a unit or hook runs again.
func (c releasedCluster) traces() (all string) {
	for _, node := range c.nodes {
		all += c.runs(node, "kubelet.service") + c.sh(node, `cat /root/ran /home/ops/.ssh/authorized_keys /var/lib/muster-agent/step-*
			find /etc/kubernetes /etc/puppet /etc/pki /etc/systemd/system /etc/hosts -type f -printf '%p %i %C@\n' | sort`)
	}
	return all
}

func (c releasedCluster) assignments() (all string) {
	for _, node := range c.nodes {
		all += c.sh(node, "stat -c '%i %z' /var/lib/muster-agent/assignment.json")
	}
	return all
}

// keysThatWork asks the real sshd of each node.
func (c releasedCluster) keysThatWork() (keys []string) {
	c.Write("ssh_config", c.Run("ssh-config", "--known-hosts", "known"))
	for _, node := range c.nodes {
		for _, key := range []string{"ann", "bob", "cy"} {
			result := c.TryProgram("", "ssh", "-F", "ssh_config", "-i", key, "-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", node, "true")
			if result.Code == 0 {
				keys = append(keys, key)
			} else {
				harness.Contains(c.T, result.Stderr, "Permission denied")
			}
		}
	}
	return keys
}

func (c releasedCluster) filesWithSecrets(node string) []string {
	return sortedWords(c.trySh(node, `grep -rlE 'hush-aws|hush-hiera' /etc /var/lib/muster-agent --exclude-dir=agents || true
		find /etc/pki /usr/local/share/ca-certificates -name 'overcloud_endpoint.pem' -o -name 'muster-*.crt' | sed 's/muster-[0-9a-f]*\.crt/CA/'`).Stdout)
}

func TestRealAClusterOfTheFirstRelease(t *testing.T) {
	queue.Join(t)
	c := releasedCluster{lab: lab{harness.New(t), "old"}, nodes: []string{"old-worker-0", "old-worker-1"}}
	credentials, err := ignitiontest.NewCredentials("api.example.test")
	if err != nil {
		t.Fatal(err)
	}
	c.Write("ca.crt", credentials.CA)
	c.Write("tls.crt", credentials.Certificate)
	c.Write("tls.key", credentials.Key)
	c.Write("aws", "hush-aws")
	c.Write("worker.ign", ignitiontest.Config{Units: map[string]string{"kubelet.service": idleService}}.JSON("3.2.0"))
	for _, key := range []string{"ann", "bob", "cy"} {
		c.program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	}
	c.Program = harness.BuildRelease(t, firstRelease, firstVersion)
	c.Serve()
	c.Apply(c.spec(releasedSecrets, "ann", "bob"))
	before, assigned := c.traces(), c.assignments()
	c.Equal("files with secrets", c.filesWithSecrets(c.nodes[0]), []string{"/etc/kubernetes/kubelet-env",
		"/etc/pki/tls/private/overcloud_endpoint.pem", "/etc/puppet/hieradata/worker_extraconfig.json", "/usr/local/share/ca-certificates/CA",
		"/var/lib/muster-agent/assignment.json"})

	c.stage("it runs on under this daemon, and no node changes", func(lab) {
		c.Stop(syscall.SIGTERM)
		c.Program = harness.Muster
		c.Serve()
		for _, node := range c.nodes {
			c.Eventually(node+" answers", func() error { return c.Try("logs", node).Err() })
		}
		c.Run("wait")
		c.PlanIsEmpty()
		c.Apply(c.spec(releasedSecrets, "ann", "bob"))
		c.Equal("agents", c.AgentVersions(), []string{firstVersion, firstVersion})
		c.Equal("the nodes", c.traces(), before)
		c.Equal("their assignments", c.assignments(), assigned)
	})

	c.stage("its agents run no command, and are not rebooted", func(lab) {
		c.Refuses([]string{"exec", "true"}, "refused", "too old")
		c.Refuses([]string{"reboot", "--yes"}, "nothing was changed", "run muster upgrade")
	})

	c.stage("its agents outlast a rotation of the root, and are named", func(lab) {
		harness.Contains(c.T, c.Run("rotate", "--root"), "run muster upgrade for old-worker-0, old-worker-1")
		c.Stop(syscall.SIGTERM)
		c.Serve()
		for _, node := range c.nodes {
			c.Eventually(node+" answers", func() error { return c.Try("logs", node).Err() })
		}
	})

	c.stage("settings that its agents would drop wait for an upgrade", func(lab) {
		c.Write("cluster.yaml", c.spec("", "ann", "cy"))
		harness.Contains(c.T, c.Run("plan", "-f", "cluster.yaml"), "Run muster upgrade for a change of sshKeys and the removal of aws",
			"old-worker-0, old-worker-1")
		c.Run("apply", "-f", "cluster.yaml", "--yes", "--no-wait")
		c.Eventually("the rollout says why it waits", func() error {
			if status := c.Try("rollout", "status").Stdout; !strings.Contains(status, "is too old for a change of sshKeys") {
				return fmt.Errorf("it says %s", status)
			}
			return nil
		})
		c.Refuses([]string{"scale", "worker", "3", "--yes"}, "cannot make a server for old-worker-2", "run muster upgrade first")
		c.Equal("keys", c.keysThatWork(), []string{"ann", "bob", "ann", "bob"})
		c.Equal("the nodes", c.traces(), before)
		c.Equal("their assignments", c.assignments(), assigned)
	})

	c.stage("upgraded agents get them, and take away what left the file", func(lab) {
		units := c.runs(c.nodes[0], "kubelet.service")
		c.Run("upgrade", "--yes")
		c.Equal("keys", c.keysThatWork(), []string{"ann", "cy", "ann", "cy"})
		for _, node := range c.nodes {
			c.Equal("files with secrets", c.filesWithSecrets(node), []string(nil))
			c.Equal("hooks", c.sh(node, "cat /root/ran"), "hook")
		}
		c.Equal("units", c.runs(c.nodes[0], "kubelet.service"), units)
		c.PlanIsEmpty()
		harness.Contains(c.T, c.Try("doctor").Stdout, "every node and context file trusts the present root alone")
		c.Refuses([]string{"upgrade", "--yes", "--to", firstVersion}, "the agent 0.1.0 is too old for a change of sshKeys")
	})
}
