//go:build real

package userdata

import (
	"crypto/ed25519"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/docker"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

const (
	nodeImage   = "muster-lab-node"
	nodeName    = "userdatatest-n-0"
	gateway     = "10.213.14.1"
	coordinator = gateway + ":7847"
	token       = "token-7f3a9c-of-the-test"
)

func cli(stdin string, args ...string) (string, error) {
	command := exec.Command("docker", args...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		err = errors.New(strings.Join(args, " ") + ": " + err.Error() + ": " + string(output))
	}
	return strings.TrimSpace(string(output)), err
}

// node is a container that boots from real user-data.
type node struct {
	*testing.T
	provider.Provider
	provider.Server
}

func boot(t *testing.T, image string, in Input) node {
	c := providertest.NewCluster(t, providertest.Harness{
		New: func() provider.Provider { return docker.New(nil) },
		Spec: &cluster.Spec{
			Name: "userdatatest", Provider: cluster.Provider{Docker: &cluster.Docker{Labels: map[string]string{"muster.test": "1"}}},
			Networks: []cluster.Network{{Name: "ctl", CIDR: netip.MustParsePrefix("10.213.14.0/24")}},
			Roles:    []cluster.Role{{Name: "n", Count: 1, Image: image, Networks: []string{"ctl"}}},
		},
		Boot: func(string, string) (provider.Boot, error) {
			data, err := Build(in)
			return provider.Boot{Config: in.Config, UserData: data}, err
		},
	})
	n := node{t, c.Provider, c.Apply(t).Server(nodeName)}
	n.awaitBoot()
	return n
}

func input(root *tls.Certificate) Input {
	return Input{Config: wire.AgentConfig{Node: nodeName, Coordinator: coordinator, RootCA: asPEM(root), Token: token},
		Agent: release.Release{Version: "1", Files: map[string]release.Files{"amd64": {Binary: standInSHA256}}}}
}

func (n node) sh(stdin, script string) string {
	n.Helper()
	output, err := cli(stdin, "exec", "-i", nodeName, "sh", "-ec", script)
	must(n.T, err)
	return output
}

func (n node) console() string {
	console, err := n.Console(n.Context(), n.ServerID)
	must(n.T, err)
	return console
}

func (n node) eventually(what string, done func() bool) {
	n.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.Fatalf("gave up waiting for %s; the console:\n%s", what, n.console())
		}
	}
}

func (n node) await(script string) {
	n.Helper()
	n.eventually(script, func() bool {
		_, err := cli("", "exec", nodeName, "sh", "-ec", script)
		return err == nil
	})
}

// awaitBoot waits until cloud-init has finished without an error, and systemd has no job left.
func (n node) awaitBoot() {
	n.Helper()
	n.await(`test -e /run/cloud-init/result.json; test -z "$(systemctl list-jobs --no-legend)"`)
	n.sh("", `cloud-init status --long; grep -F '"errors": []' /run/cloud-init/result.json`)
}

func (n node) reboot() {
	n.Helper()
	_, err := cli("", "restart", nodeName)
	must(n.T, err)
	n.awaitBoot()
}

// awaitCause waits until the console's last word from the node has this cause and detail.
func (n node) awaitCause(cause wire.Cause, detail string) {
	n.Helper()
	n.eventually(string(cause)+": "+detail, func() bool {
		said := strings.Split(n.console(), "\n"+wire.ConsolePrefix)
		last, _, _ := strings.Cut(said[len(said)-1], "\n")
		return strings.HasPrefix(last, string(cause)+": ") && strings.Contains(last, detail)
	})
}

const agentRuns = "systemctl is-active muster-agent; systemctl is-active late"

func TestRealInstallOutlastsEveryFault(t *testing.T) {
	now := time.Now().Add(-time.Hour)
	root, public := issue(t, nil, "root", now), issue(t, nil, "public", now)
	good := issue(t, root, gateway, now)
	in := input(root)
	n := boot(t, nodeImage, in)
	n.awaitCause(wire.CauseNoRoute, coordinator)
	if !strings.Contains(n.console(), "Cloud-init v.") {
		t.Errorf("the console lacks cloud-init's output:\n%s", n.console())
	}
	n.sh(asPEM(public), "cat >/usr/local/share/ca-certificates/public.crt; update-ca-certificates")
	n.reboot()

	var current atomic.Pointer[answer]
	for i, fault := range []struct {
		answer
		cause  wire.Cause
		detail string
	}{
		{answer{issue(t, public, gateway, now), http.StatusOK, standIn}, wire.CauseCertificate, "issuer"}, // though the system trusts it
		{answer{issue(t, root, gateway, now.Add(48*time.Hour)), http.StatusOK, standIn}, wire.CauseClock, "not yet valid"},
		{answer{issue(t, root, "10.213.14.9", now), http.StatusOK, standIn}, wire.CauseCertificate, gateway},
		{answer{good, http.StatusNotFound, ""}, wire.CauseDownload, "404"},
		{answer{good, http.StatusOK, standIn + "\n"}, wire.CauseDownload, "checksum"},
	} {
		if current.Store(&fault.answer); i == 0 {
			serve(t, coordinator, &current)
		} else {
			n.sh("", "systemctl restart muster-install") // cuts the back-off short
		}
		n.awaitCause(fault.cause, fault.detail)
		n.sh("", "test ! -e /usr/bin/muster-agent")
	}
	current.Store(&answer{good, http.StatusOK, standIn})
	n.awaitCause(wire.CauseInstalled, "came from "+coordinator)
	n.await(agentRuns)
	n.sh("", "tail -n 1 /var/log/muster-install.log | grep '^muster-boot: installed: '")

	var config wire.AgentConfig
	must(t, json.Unmarshal([]byte(n.sh("", "cat "+wire.AgentConfigPath)), &config))
	if config.Token != token || config.RootCA != in.Config.RootCA {
		t.Errorf("the node's config is %+v", config)
	}
	holders := n.sh(token, `token=$(cat); find /etc /run /var/log /var/lib/cloud /var/lib/muster-install -type f \
		\( -perm /044 -o -path '/var/log/*' -o -path '/run/log/*' \) -exec grep -lF "$token" {} + || true`)
	if holders != "" || strings.Contains(n.console()+n.sh("", "journalctl"), token) {
		t.Errorf("the token is on the console, in the journal or in these files: %s", holders)
	}

	const mainPID = "systemctl show --value -p MainPID muster-agent"
	pid := n.sh("", mainPID)
	if after := n.sh("", "systemctl restart dbus; systemctl restart docker; docker info >/dev/null; "+mainPID); !strings.HasSuffix(after, pid) {
		t.Errorf("restarts of D-Bus and Docker changed the agent's pid from %s to %s", pid, after)
	}
	n.sh("", "systemctl stop late; systemctl kill -s KILL muster-agent")
	n.await(agentRuns)
	n.reboot()
	n.await(agentRuns)
	if state := n.sh("", "systemctl show --value -p UnitFileState muster-install"); state != "disabled" {
		t.Errorf("the installer is %s after its work", state)
	}
}

func newKey(t *testing.T) (ssh.Signer, string) {
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	return signer, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}

func TestRealBakedAgentAndSSHUser(t *testing.T) {
	const image = "muster-test-baked-agent"
	roleKey, roleKeyText := newKey(t)
	cloudKey, cloudKeyText := newKey(t)
	// The image also plays the cloud, by adding a key pair to the seed's meta-data before cloud-init reads it.
	id, err := cli("", "create", "--network", "none", "--label", "muster.test=1", "-i", nodeImage, "sh", "-ec", `
		cat >/usr/bin/muster-agent
		echo "echo 'public-keys: [$0]' >>/var/lib/cloud/seed/nocloud/meta-data" >/etc/key-pair
		mkdir -p /etc/systemd/system/cloud-init-local.service.d
		printf '[Service]\nExecStartPre=/bin/sh /etc/key-pair\n' >/etc/systemd/system/cloud-init-local.service.d/key-pair.conf`, cloudKeyText)
	must(t, err)
	t.Cleanup(func() { _, err := cli("", "rm", id); must(t, err) })
	_, err = cli(standIn, "start", "-ai", id)
	must(t, err)
	command, err := cli("", "inspect", "--format", "{{json .Config.Cmd}}", nodeImage)
	must(t, err)
	_, err = cli("", "commit", "--change", "CMD "+command, id, image)
	must(t, err)
	t.Cleanup(func() { _, err := cli("", "rmi", image); must(t, err) })

	for _, user := range []string{"ops", "root"} {
		t.Run(user, func(t *testing.T) {
			in := input(issue(t, nil, "root", time.Now()))
			in.SSHUser, in.SSHKeys = user, []string{roleKeyText + " zoë: #1"}
			n := boot(t, image, in)
			n.awaitCause(wire.CauseInstalled, "came with the image")
			n.await(agentRuns)
			n.sh("", "cloud-init schema --config-file /var/lib/cloud/instance/cloud-config.txt")
			// The schema check at boot takes in the image's own settings too, so the line above stands in for it.
			if warnings := n.sh("", "grep -F '[WARNING]' /var/log/cloud-init.log | grep -vF schema.py || true"); warnings != "" {
				t.Errorf("cloud-init gave warnings:\n%s", warnings)
			}

			hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(n.sh("", "cat /etc/ssh/ssh_host_ecdsa_key.pub")))
			must(t, err)
			for name, key := range map[string]ssh.Signer{"role's": roleKey, "cloud's": cloudKey} {
				client, err := ssh.Dial("tcp", n.Addresses["ctl"].String()+":22", &ssh.ClientConfig{
					User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, Timeout: time.Minute,
					HostKeyCallback: ssh.FixedHostKey(hostKey), HostKeyAlgorithms: []string{hostKey.Type()},
				})
				if err != nil {
					t.Fatalf("with the %s key: %v", name, err)
				}
				session, err := client.NewSession()
				must(t, err)
				if output, err := session.Output("id -un; sudo -n id -un"); string(output) != user+"\nroot\n" {
					t.Errorf("with the %s key: %q, %v", name, output, err)
				}
				client.Close()
			}
		})
	}
}
