//go:build real

package docker

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
	"github.com/muster/muster/test/ignitiontest"
)

const (
	adminKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

	// Each hook adds its name to /ran.
	stepsFile = `
networks:
  - {name: ctlplane, cidr: 10.213.128.0/24}
  - {name: internal_api, cidr: 10.213.129.0/24, unattached: true, vlan: 20, routes: [{destination: 10.213.131.0/24, nexthop: 10.213.129.1}]}
  - {name: storage, cidr: 10.213.130.0/24, unattached: true}
serviceNetMap: {haproxy: internal_api}
userData: [cluster.cfg, cluster.sh]
extraConfig: {shared: cluster, overridden: cluster}
defaults:
  image: ` + image + `
  sshUser: ops
  sshKeys: ["` + adminKey + ` muster"]
  networks: [internal_api]
  configCommand: {command: 'echo config >>/ran; echo "configured $MUSTER_NODE $MUSTER_INDEX $MUSTER_STORAGE_IP"'}
roles:
  - name: A
    count: 1
    services: [haproxy]
    userData: [role.mime.gz]
    preNetwork: echo pre-network >>/ran; touch /etc/resolv.conf.save
    networkConfig: {file: network.sh, onUpdate: true, settle: 3s}
    upgradeInit: test ! -e /etc/resolv.conf.save && echo upgrade-init >>/ran
    tls: {certificateFile: tls.crt, keyFile: tls.key, caFiles: [ca.crt]}
    extraConfig: {overridden: s3cret-one}
    preConfig: {command: 'echo "pre-config:$(hiera shared)" >>/ran'}
  - name: B
    count: 1
    userData: [template.cfg, include.txt]
    preNetwork: {file: stand-in.sh}
    networkConfig: {osNetConfig: nics.yaml, settle: 3s}
  - name: C
    count: 0
    userData: [broken.cfg, broken.sh, broken.txt]
`

	template = `## template: jinja
#cloud-config
runcmd: ["echo template-{{ v1.local_hostname }} >>/ran"]
users:
  carol: {shell: /bin/bash}
`
	// A boothook runs as soon as cloud-init meets it, so this one makes the file that the next entry includes.
	include = `#cloud-config-archive
- |
  #cloud-boothook
  #!/bin/sh
  printf '#cloud-config\nruncmd: [echo included >>/ran]\ncloud_final_modules: [final-message]\n' >/run/included
- "#include file:///run/included"
`

	networkScript = `#!/bin/sh -e
echo network >>/ran
ip link show api >/dev/null 2>&1 || ip link add api type bridge
ip link set api up
ip address replace "$MUSTER_INTERNAL_API_ADDRESS" dev api
for route in $MUSTER_INTERNAL_API_ROUTES; do ip route replace "${route%,*}" via "${route#*,}"; done
ip route replace default via "$MUSTER_INTERNAL_API_GATEWAY"
`
	// cutScript moves the primary interface into a bridge, and forgets the address.
	cutScript = `#!/bin/sh -e
echo cut >>/ran
mkdir -p /etc/systemd/network
echo broken >/etc/systemd/network/bad.network
echo broken >>/etc/resolv.conf
ip link add wrong type bridge
ip link set eth0 master wrong mtu 1300
ip address flush dev eth0
ip link set api down
`
	// Debian has no os-net-config. This reads its file as it does, and acts on the one type that the test uses.
	standIn = `cat >/usr/local/bin/os-net-config <<'END'
#!/usr/bin/python3
import argparse, os, yaml
parser = argparse.ArgumentParser()
parser.add_argument("--config-file")
parser.add_argument("--verbose", action="store_true")
for item in yaml.safe_load(open(parser.parse_args().config_file))["network_config"]:
    name, route = "vlan%d" % item["vlan_id"], item["routes"][0]
    os.system(f"echo os-net-config >>/ran; ip link add {name} up type bridge; ip address add {item['addresses'][0]['ip_netmask']} dev {name}")
    os.system(f"ip route add {route['ip_netmask']} via {route['next_hop']}")
END
chmod +x /usr/local/bin/os-net-config
`
	nics = `network_config:
  - type: vlan
    vlan_id: ${MUSTER_INTERNAL_API_VLAN}
    addresses:
      - ip_netmask: ${MUSTER_INTERNAL_API_ADDRESS}
    routes: ${MUSTER_INTERNAL_API_ROUTES}
`
)

func cloudConfigOf(who string) string {
	return fmt.Sprintf(`#cloud-config
users:
  - {name: %[1]s-user}
  - {name: ops, ssh_authorized_keys: ["%[2]s2%[3]c %[1]s-entry"]}
ssh_authorized_keys: ["%[2]s1%[3]c %[1]s-top"]
write_files: [{path: /from-%[1]s, permissions: 0640, content: zoë}]
runcmd: [echo %[1]s-runcmd >>/ran]
final_message: said by %[1]s
`, who, adminKey[:len(adminKey)-2], who[0])
}

func asWindowsSaves(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

// stepsLab keeps the cluster file, which its stages edit.
type stepsLab struct {
	lab
	spec *string
	a, b string
}

func (s stepsLab) edit(old, next string) string {
	s.T.Helper()
	if strings.Count(*s.spec, old) != 1 {
		s.T.Fatalf("the cluster file does not have %q once", old)
	}
	*s.spec = strings.Replace(*s.spec, old, next, 1)
	s.Write("cluster.yaml", *s.spec)
	return *s.spec
}

// ran checks what has run on a node since the last look.
func (s stepsLab) ran(node, want string) {
	s.T.Helper()
	s.Equal("what ran on "+node, strings.Join(strings.Fields(s.sh(node, "cat /ran; : >/ran")), " "), want)
}

// fails applies the file, and waits until node A shows this failure.
func (s stepsLab) fails(message string) harness.Story {
	s.T.Helper()
	s.Apply(*s.spec, "--no-wait")
	return s.awaitFailure(message)
}

func (s stepsLab) awaitFailure(message string) (story harness.Story) {
	s.T.Helper()
	s.Eventually("the step fails with "+message, func() error {
		if story = s.Why(s.a); !strings.Contains(story.Finding.Message, message) {
			return fmt.Errorf("%+v", story)
		}
		return nil
	})
	return story
}

func (s stepsLab) wiring() string {
	return s.sh(s.a, "ip -o address show scope global | cut -d/ -f1; ip route; ip -o link | cut -d' ' -f2,4-7; cat /etc/resolv.conf; find /etc/systemd/network")
}

func (s stepsLab) awaitOnNode(node, what, script string) {
	s.T.Helper()
	s.Eventually(what, func() error { return s.trySh(node, script).Err() })
}

func TestRealRoleSteps(t *testing.T) {
	queue.Join(t)
	l := start(t, "steps")
	spec := l.file("%s", stepsFile)
	for _, stage := range []struct {
		name string
		run  func(stepsLab)
	}{
		{"bring-up", stepsInOrder}, {"user-data", userDataAddsUp}, {"hiera and tls", hieraAndTLS}, {"a change", changeRunsOnce},
		{"restart and reboot", stepsAfterReboot}, {"failing hooks", failingHooks}, {"a cut", cutIsUndone},
		{"failing user-data", failingUserData},
	} {
		l.stage(stage.name, func(l lab) { stage.run(stepsLab{l, &spec, l.node("a-0"), l.node("b-0")}) })
	}
}

func stepsInOrder(s stepsLab) {
	credentials, err := ignitiontest.NewCredentials("service.test")
	var mime bytes.Buffer
	packer := gzip.NewWriter(&mime)
	fmt.Fprint(packer, asWindowsSaves("Content-Type: multipart/mixed; boundary=x\n\n--x\nContent-Type: text/cloud-config\n\n"+
		cloudConfigOf("role")+"--x\nContent-Type: text/x-shellscript\n\n#!/bin/sh\nsleep 3; echo role-script-é >>/ran\n--x--\n"))
	if err := errors.Join(err, packer.Close()); err != nil {
		s.T.Fatal(err)
	}
	for name, contents := range map[string]string{
		"network.sh": networkScript, "stand-in.sh": standIn, "nics.yaml": nics, "cluster.cfg": cloudConfigOf("cluster"),
		"template.cfg": template, "include.txt": include, "broken.cfg": "#cloud-config\nusers: [{name: twin, uid: 0}]\n",
		"broken.sh": "#!/bin/sh\necho no luck; exit 1\n", "broken.txt": "#include\nfile:///nowhere\n",
		"cluster.sh": "#!/bin/sh\necho cluster-script >>/ran\n", "tls.crt": credentials.Certificate, "tls.key": credentials.Key, "ca.crt": credentials.CA,
	} {
		s.Write(name, asWindowsSaves(contents))
	}
	s.Write("role.mime.gz", mime.String())

	noise := make([]byte, 60_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	s.Write("big.sh", "#!/bin/sh\n#"+base64.StdEncoding.EncodeToString(noise))
	s.edit("[role.mime.gz]", "[big.sh]")
	s.Refuses([]string{"plan", "-f", "cluster.yaml"}, "role A", "Nova takes 65535")

	s.Apply(s.edit("[big.sh]", "[role.mime.gz]"))
	s.ran(s.a, "cluster-script role-script-é cluster-runcmd role-runcmd pre-network network upgrade-init pre-config:cluster config")
	s.ran(s.b, "cluster-script cluster-runcmd template-steps-b-0 included os-net-config config")
	for _, node := range []string{s.a, s.b} {
		harness.Contains(s.T, s.sh(node, "ip route"), "10.213.131.0/24 via 10.213.129.1", "src "+s.Node(node).Addresses["internal_api"])
	}
	harness.Contains(s.T, s.Run("why", s.a), "exit status 0", "| configured steps-a-0 0 "+s.address(s.a))
}

func userDataAddsUp(s stepsLab) {
	s.Equal("the admin's keys", sortedWords(s.sh(s.a, "cut -d' ' -f3 ~ops/.ssh/authorized_keys")),
		[]string{"cluster-entry", "cluster-top", "muster", "role-entry", "role-top"})
	s.Equal("files", s.sh(s.a, "id -un cluster-user role-user; stat -c %a /from-cluster /from-role; cat /from-role"), "cluster-user\nrole-user\n640\n640\nzoë")
	s.sh(s.a, "grep -q 'said by role' /var/log/cloud-init-output.log; su ops -c 'sudo -n true'")
	s.sh(s.b, "test -e /from-cluster; test ! -e /from-role; id carol cluster-user; su ops -c 'sudo -n true'")
	s.Equal("the names that cloud-init set", s.sh(s.b, `tr -d ' \n' </var/lib/cloud/data/set-hostname`),
		fmt.Sprintf(`{"fqdn":"%s.%s","hostname":"%[1]s"}`, s.b, domain))
}

func failingUserData(s stepsLab) {
	c := s.node("c-0")
	s.Apply(s.edit("count: 0", "count: 1"), "--no-wait")
	awaitFailure := func() {
		s.AwaitPhase(c, "failed")
		harness.Contains(s.T, s.Why(c).Finding.Message, "step user-data failed", "Cannot fetch what 10-part-004-broken.txt includes",
			"useradd: UID 0 is not unique", "10-part-003-broken.sh", "muster replace "+c, "muster retry "+c)
	}
	awaitFailure()
	s.sh(c, "su ops -c 'sudo -n true'; grep -q ' muster$' ~ops/.ssh/authorized_keys")
	s.ran(c, "new-script cluster-runcmd")

	// An agent that was not there before the reboot has no memory of the failure, and cloud-init has none after it.
	s.sh(c, "systemctl stop muster-agent; rm /var/lib/muster-agent/memo-user-data.json")
	s.program("docker", "restart", "--time=60", c)
	s.awaitOnNode(c, "the agent has found the failure", "muster-agent status | grep -q broken.sh")
	s.sh(c, "cloud-init status | grep -qx 'status: done'")
	awaitFailure()

	s.Run("retry", c)
	s.AwaitPhase(c, "ready")
	s.ran(c, "config")
	harness.Contains(s.T, s.Run("why", c), "muster retry accepted what failed")
}

func hieraAndTLS(s stepsLab) {
	const pem = "/etc/pki/tls/private/overcloud_endpoint.pem"
	api := s.Node(s.a).Addresses["internal_api"]
	for key, want := range map[string]string{
		"fqdn_internal_api": "steps-a-0.internalapi." + domain, "fqdn_storage": "steps-a-0.storage." + domain,
		"internal_api_subnet": api + "/24", "storage": s.address(s.a), "haproxy_ip": api, "overridden": "s3cret-one",
		"tripleo::haproxy::service_certificate": pem, "tripleo::packages::enable_upgrade": "false",
	} {
		s.Equal("hiera "+key, s.sh(s.a, "hiera "+key), want)
	}
	s.Equal("the other role's", s.sh(s.b, "hiera -c /etc/puppet/hiera.yaml overridden"), "cluster")
	s.Equal("modes", s.sh(s.a, "cd /etc/puppet; stat -c %a hieradata hieradata/a_extraconfig.json hiera.yaml "+pem), "700\n600\n600\n440")
	s.sh(s.a, "openssl verify "+pem+"; openssl pkey -noout -in "+pem)
}

func changeRunsOnce(s stepsLab) {
	s.edit("s3cret-one", "s3cret-two")
	s.Write("cluster.sh", "#!/bin/sh\necho new-script >>/ran\n")
	s.Write("nics.yaml", nics+"    mtu: 1400\n")
	plan := s.Run("plan", "-f", "cluster.yaml")
	harness.Contains(s.T, plan, "extraConfig.overridden", "user-data reaches only new servers", "only servers where it has not run")
	if strings.Contains(plan+s.Run("plan", "-f", "cluster.yaml", "-o", "json"), "s3cret") {
		s.T.Errorf("the plan shows a secret:\n%s", plan)
	}
	s.Apply(*s.spec)
	s.ran(s.a, "config")
	s.ran(s.b, "")
	s.Equal("hiera", s.sh(s.a, "hiera overridden"), "s3cret-two")
	harness.Contains(s.T, s.Run("why", s.b), "only networkConfig.onUpdate applies")

	// The hosts block changes, and nothing else does.
	s.Apply(s.edit("  - name: B\n", "  - name: B\n    hostnameNetwork: internal_api\n"))
	s.awaitOnNode(s.a, "the hosts block has changed", "grep -q '^10.213.129.* steps-b-0$' /etc/hosts")
	s.ran(s.a, "")
	s.ran(s.b, "")
}

func stepsAfterReboot(s stepsLab) {
	s.sh(s.b, "systemctl restart muster-agent")
	s.program("docker", "restart", "--time=60", s.a)
	s.awaitOnNode(s.a, "the script has run again", "muster-agent status | grep -q 'the node had lost'")
	s.AwaitPhase(s.a, "ready")
	s.AwaitPhase(s.b, "ready")
	harness.Contains(s.T, s.wiring(), "10.213.131.0/24 via 10.213.129.1", "default via 10.213.129.1")
	s.ran(s.a, "network")
	s.ran(s.b, "")
}

func failingHooks(s stepsLab) {
	const good = `{command: 'echo "pre-config:$(hiera shared)" >>/ran'}`
	const bad = `{command: 'echo bad >>/ran; test -e /mended || { echo "no luck" >&2; exit 7; }'}`
	const early = `{command: 'false; echo went-on >>/ran'}`
	const slow = `{command: 'echo slow >>/ran; test -e /quick || { sleep 4321 & echo stuck; wait; }', timeout: 2s}`
	s.edit(good, early)
	s.Equal("the output", s.fails("step pre-config failed: exit status 1").Evidence, []string{"muster: the hook stopped at line 1, which failed"})

	s.edit(early, bad)
	s.Equal("the output", s.fails("step pre-config failed: exit status 7").Evidence, []string{"no luck"})
	s.sh(s.a, "touch /mended")
	s.Run("retry", s.a)
	s.AwaitPhase(s.a, "ready")
	s.ran(s.a, "bad bad config")

	s.edit(bad, slow)
	s.Equal("the output", s.fails("killed at its time limit of 2s").Evidence, []string{"stuck"})
	s.sh(s.a, "test -z \"$(pgrep -x sleep -a | grep 4321)\"; touch /quick")
	s.Apply(s.edit("timeout: 2s", "timeout: 1m"))
	s.Apply(s.edit("timeout: 1m", "timeout: 2m"))
	s.ran(s.a, "slow slow config")
}

func cutIsUndone(s stepsLab) {
	before := s.wiring()
	s.Write("network.sh", cutScript)
	s.fails("it cut the primary network (no interface had the primary address); its changes were undone")
	s.Equal("the network", s.wiring(), before)
	s.ran(s.a, "cut")

	// Now the address stays, the agent is killed in the middle, and the coordinator is down.
	s.Write("network.sh", `echo hole >>/ran
ip route add blackhole "$MUSTER_CTLPLANE_GATEWAY" || exit 9
test -e /killed || { touch /killed; sleep 600; }`)
	s.Apply(*s.spec, "--no-wait")
	s.awaitOnNode(s.a, "the script has cut the network", "test -e /killed")
	s.Stop(syscall.SIGKILL)
	s.sh(s.a, "systemctl kill --kill-who=main --signal=KILL muster-agent")
	s.awaitOnNode(s.a, "the second try is undone", "muster-agent status | grep -q 'stopped answering); its changes were undone'")
	s.Equal("the network", s.wiring(), before)
	s.ran(s.a, "hole hole")

	// A good script is kept, though the coordinator goes away while it runs.
	s.Serve()
	s.Write("network.sh", networkScript+"touch /waiting; until test -e /go; do sleep 0.1; done\n")
	s.Apply(*s.spec, "--no-wait")
	s.awaitOnNode(s.a, "the script runs", "test -e /waiting")
	s.Stop(syscall.SIGKILL)
	s.sh(s.a, "touch /go")
	s.awaitOnNode(s.a, "the config command has run", "grep -q config /ran")
	s.Serve()
	s.AwaitPhase(s.a, "ready")
	s.ran(s.a, "network config")
	s.ran(s.b, "")
}
