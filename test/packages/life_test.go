//go:build real

package packages

import (
	"fmt"
	"strings"

	"github.com/muster/muster/test/harness"
)

// machine is a node whose agent came from the older package, and which becomes an undercloud too.
type machine struct {
	node
	format
	older, newer build
}

const (
	member   = "operator1"
	outsider = "outsider"
	// processNodes tells one run of the process nodes from another.
	processNodes = "pgrep --uid muster --full 'run --root' | xargs"
)

var packageNames = []string{"muster", "muster-agent"}

// live takes both packages from their installation to their removal.
func (m machine) live() {
	defer func() {
		if m.Failed() {
			m.Log(m.try("root", "journalctl --unit 'muster*' --lines 60").Stdout)
		}
	}()
	for _, b := range []build{m.older, m.newer} {
		bash(m.T, "", `docker cp "$1" "$2:/"`, b.dist, m.node.name)
	}
	m.installs()
	m.runsTwoClusters()
	if m.format.name == "rpm" { // these do not depend on the format
		m.checkWatchdog("muster@a")
	} else {
		m.findsCredentials()
		harness.Contains(m.T, m.as(outsider, "muster demo"), "Nothing is left.")
	}
	m.upgrades()
	m.removes()
}

func (m machine) installs() {
	m.sh(fill(m.install, "muster", "/older"))
	m.prints(fill(m.verify, "muster", ""), "")
	m.prints("systemctl list-units --all --no-legend 'muster@*'; ls /usr/bin/muster-inventory", "/usr/bin/muster-inventory")
	// The lab's node has no man program. Without --recursive-errors, a warning would not fail.
	m.prints("systemd-analyze verify --man=no --recursive-errors=no muster-agent.service muster@a.service 2>&1", "") //nolint:misspell // the program's name
	harness.Contains(m.T, m.sh("cd /usr/share/man/man1; zcat muster-serve.1.gz muster-agent-run.1.gz"), "group-access", "muster-agent "+m.older.version)
	m.prints(`cd /usr/share/bash-completion/completions; . ./muster; . ./muster-agent; complete -p muster muster-agent | wc -l`, "2")
	m.refuses("root", "systemctl start muster@mistyped", "Assertion failed")
	m.sh("test ! -e /var/lib/muster; useradd -m -G muster " + member + "; useradd -m " + outsider)
}

func (m machine) write(name, network, more string) {
	m.put("/home/"+member+"/"+name+".yaml", fmt.Sprintf(
		"apiVersion: muster/v1\nname: %s\nprovider: {process: {}}\nnetworks: [{name: ctlplane, cidr: %s}]\nroles: [{name: worker, kind: worker, count: 2}]\n%s\n", name, network, more))
}

// recipient is a public key of age whose private half nobody has kept.
const recipient = "age1hfa9tu4pesqxdv6ah5af947xex74t07fgdtxjf2q9gctxc8krfls27s370"

func (m machine) runsTwoClusters() {
	m.sh("mkdir /etc/muster/a; systemctl enable --now muster@a")
	m.write("a", "127.20.1.0/24", "coordinator: {address: 127.0.0.1}")
	m.as(member, "muster apply -f a.yaml --yes")
	harness.Contains(m.T, m.as(member, "muster-inventory --list"), "a-worker-1")
	harness.Contains(m.T, m.as(member, "muster events"), member)
	harness.Contains(m.T, m.sh("journalctl --identifier muster@a"), "listening for nodes")
	m.refuses(outsider, "muster nodes", "join the group muster")
	m.refuses(member, "cat /var/lib/muster/a/muster.db", "Permission denied")
	m.prints(`find /var/lib/muster/a -mindepth 1 -maxdepth 1 -perm /077 -printf '%y %m\n'`, "s 660")
	m.prints(`pid=$(systemctl show --value --property=MainPID muster@a); ps -o user= "$pid"; grep -E 'NoNewPrivs|Seccomp:' "/proc/$pid/status" | xargs
		findmnt --task "$pid" --noheadings --output VFS-OPTIONS --target /etc/muster | tail -n 1 | cut -d, -f1`, "muster\nNoNewPrivs: 1 Seccomp: 2\nro")

	m.as(member, "touch prerequisites.yml deploy_cluster.yml; muster playbook --dir . --ansible-playbook true")

	// The second has all of a team's options, which have to work within the unit's limits.
	m.sh("systemd-run --unit test-etcd --property Type=notify etcd --data-dir /var/lib/etcd/test; mkdir /etc/muster/b")
	m.put("/etc/muster/b/recipients.txt", recipient)
	m.put("/etc/muster/b/muster.env", "MUSTER_OPTIONS=--api 127.0.0.1:7850 --store etcd://127.0.0.1 --backup-to /var/backups/muster/b --backup-recipient recipients.txt")
	m.sh("systemctl enable --now muster@b")
	m.refuses(member, "muster nodes", "several clusters", "/var/lib/muster/b", "--cluster")
	m.write("b", "127.20.2.0/24", "coordinator: {address: 127.0.0.1}")
	m.as(member, "muster validate -f b.yaml")
	m.refuses(member, "muster --cluster b apply -f b.yaml --yes", "127.0.0.1:7847", "each cluster on this machine needs its own")
	m.write("b", "127.20.2.0/24", `coordinator: {address: "127.0.0.1:7848"}`)
	m.as(member, "muster --cluster b apply -f b.yaml --yes")
	m.as(member, "muster --cluster b access add me --role reader >b.json")
	m.await("ls /var/backups/muster/b/b-*.tgz.age")
	for command, want := range map[string]string{
		"muster --context b.json":                               "b-worker-0",
		"muster --cluster a":                                    "a-worker-0",
		"MUSTER_CLUSTER=b muster":                               "b-worker-0",
		"MUSTER_STATE_DIR=/var/lib/muster/a muster --cluster b": "a-worker-0",
		"MUSTER_CLUSTER=a muster --state-dir /var/lib/muster/b": "b-worker-0",
	} {
		harness.Contains(m.T, m.as(member, command+" nodes"), want)
	}

	before := m.sh(processNodes)
	if len(strings.Fields(before)) != 4 {
		m.Fatalf("the process nodes are %q", before)
	}
	m.prints("systemctl restart muster@a; "+processNodes, before)
}

func (m machine) findsCredentials() {
	m.put("/root/keystone.py", testdata(m.T, "keystone.py"))
	m.put("/root/clouds.yaml", "clouds: {mine: {auth: {auth_url: 'http://127.0.0.1:5000/v3', user_id: u, password: from-yaml, project_id: p}}}\n")
	m.put("/root/openrc", "\uFEFFexport OS_AUTH_URL=http://127.0.0.1:5000/v3\r\nOS_USER_ID=u\r\nexport OS_PASSWORD=\"from-$(echo openrc)\" OS_PROJECT_ID=p\r\n")
	m.sh(`systemd-run --unit keystone python3 /root/keystone.py
		mkdir /etc/muster/c; install -o muster -m 400 clouds.yaml openrc /etc/muster/c/; systemctl start muster@c`)
	m.await("ss -Hltn sport 5000 | grep .")
	for settings, password := range map[string]string{"{cloud: mine}": `"from-yaml"`, "{}": `"from-openrc"`} {
		m.put("/home/"+member+"/c.yaml", "apiVersion: muster/v1\nname: c\ncoordinator: {address: '10.213.160.9:7849', listen: 127.0.0.1}\nprovider: {openstack: "+settings+"}\n"+
			"networks: [{name: ctlplane, cidr: 10.213.161.0/24}]\nroles: [{name: a, count: 1, image: i, flavor: f}]\n")
		m.refuses(member, "muster --cluster c plan -f c.yaml", "Keystone refused the credentials")
		m.await("journalctl --unit keystone | grep -F '" + password + "'")
	}
	m.refuses(member, "cat /etc/muster/c/openrc", "Permission denied")
}

func (m machine) upgrades() {
	const edits = "tail -qn 1 /etc/muster/muster.env /etc/muster/agent.env"
	m.sh("echo MUSTER_OPTIONS=--log-level debug >>/etc/muster/muster.env; echo MINE=1 >>/etc/muster/agent.env")
	edited, nodes, agent := m.sh(edits), m.sh(processNodes), m.property("muster-agent", "InvocationID")
	for _, name := range packageNames {
		m.sh(fill(m.install, name, "/newer"))
		m.prints(fill(m.version, name, ""), m.newer.version+"-1")
		// The edited file is all that differs.
		m.prints("("+fill(m.verify, name, "")+" || true) | awk '{ print $2 }'", "c")
	}
	m.prints(edits, edited)
	m.prints(processNodes, nodes)
	equal(m.T, "the node's own agent", m.property("muster-agent", "InvocationID"), agent)
	harness.Contains(m.T, m.as(member, "muster --cluster a events"), "started, version "+m.newer.version)
	harness.Contains(m.T, m.sh("ps -ww -o args= "+m.property("muster@a", "MainPID")), "--log-level debug")

	// Even a new node gets the agent that the cluster has.
	m.as(member, "muster --cluster a scale worker 3 --yes")
	m.prints(`for pid in $(pgrep --uid muster --full 'run --root'); do runuser -u muster "/proc/$pid/exe" -- --version; done | uniq -c | xargs`,
		"5 muster-agent version "+m.older.version)
}

func (m machine) removes() {
	const state = "sha256sum /var/lib/muster/a/releases.json /var/lib/muster-agent/identity.json /etc/muster/agent.json; ls -d /var/lib/muster/*/muster.db /etc/muster/a; id muster"
	before := m.sh(state)
	for _, name := range packageNames {
		m.sh(fill(m.remove, name, ""))
	}
	m.prints(state, before)
	// The firewall is the work of a step, which stays like any other.
	m.prints(`systemctl list-units --state=active --no-legend 'muster@*' muster-agent.service; find /usr /etc/systemd/system/*.wants -name '*muster*'`,
		"/etc/systemd/system/multi-user.target.wants/muster-firewall.service")

	m.sh("mv /etc/muster/agent.json /root; " + fill(m.install, "muster-agent", "/newer"))
	equal(m.T, "a new agent's unit", m.property("muster-agent", "UnitFileState"), "disabled")
	m.sh("systemctl start muster-agent")
	equal(m.T, "an agent with no config", m.property("muster-agent", "ActiveState"), "inactive")

	m.sh(fill(m.install, "muster", "/newer") + "; systemctl start muster@a")
	m.as(member, "muster --cluster a wait") // until then, the plan says that the nodes have not been heard
	m.as(member, "muster --cluster a plan -f <(muster --cluster a config) --detailed-exitcode; muster --cluster a destroy --yes")
}
