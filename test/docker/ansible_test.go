//go:build real

package docker

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/muster/muster/test/harness"
)

type hostVars struct {
	Host      string `json:"ansible_host"`
	User      string `json:"ansible_user"`
	Become    bool   `json:"ansible_become"`
	New       bool   `json:"new_node"`
	NodeGroup string `json:"openshift_node_group_name"`
	ServiceIP string `json:"openshift_ip"`
}

// ansibleView is what ansible-inventory makes of a source.
type ansibleView struct {
	groups map[string]struct{ Hosts []string }
	vars   map[string]hostVars
}

func readWithAnsible(l lab, source string) ansibleView {
	l.T.Helper()
	listing := []byte(l.program("ansible-inventory", "--inventory", source, "--list"))
	var view ansibleView
	var meta struct {
		Meta struct{ HostVars map[string]hostVars } `json:"_meta"`
	}
	for _, into := range []any{&view.groups, &meta} {
		if err := json.Unmarshal(listing, into); err != nil {
			l.T.Fatalf("%v in\n%s", err, listing)
		}
	}
	view.vars = meta.Meta.HostVars
	return view
}

func (v ansibleView) hosts(group string) []string {
	return slices.Sorted(slices.Values(v.groups[group].Hosts))
}

// setUpAnsible keeps Ansible and SSH away from this machine's settings.
func setUpAnsible(l lab) {
	l.Write("known_hosts", l.Run("known-hosts"))
	l.Write("ansible.cfg", `[defaults]
home = ./ansible
private_key_file = ./id
interpreter_python = /usr/bin/python3
timeout = 60
[inventory]
any_unparsed_is_failed = true
[ssh_connection]
pipelining = true
ssh_args = -F none -o IdentitiesOnly=yes -o UserKnownHostsFile=`+filepath.Join(l.Dir, "known_hosts")+"\n")
	l.Env = append(l.Env, "ANSIBLE_CONFIG="+filepath.Join(l.Dir, "ansible.cfg"), "LC_ALL=C.UTF-8")
}

func ansibleUsesInventory(l lab) {
	setUpAnsible(l)
	bootstrap, masters := l.node("bootstrap-0"), []string{l.node("master-0"), l.node("master-1")}
	infra, worker := l.node("infra-0"), l.node("worker-0")
	// The addresses are Docker's word, not muster's.
	on := func(node, network string) string {
		return l.program("docker", "inspect", fmt.Sprintf(`--format={{(index .NetworkSettings.Networks "muster-%s-%s").IPAddress}}`, l.name, network), node)
	}
	varsOf := func(node, group string) hostVars {
		return hostVars{on(node, "ctlplane"), sshUser, true, true, group, on(node, "internal_api")}
	}
	workerVars := map[string]hostVars{infra: varsOf(infra, "node-config-infra"), worker: varsOf(worker, "node-config-compute")}

	view := readWithAnsible(l, harness.Inventory)
	nodes := []string{infra, masters[0], masters[1], worker}
	for group, want := range map[string][]string{
		"bootstrap": {bootstrap}, "masters": masters, "workers": {infra, worker}, "Infra": {infra}, "Worker": {worker}, "nodes": nodes, "new_nodes": nodes,
	} {
		l.Equal("the script's group "+group, view.hosts(group), want)
	}
	l.Equal("the script's variables", view.vars, map[string]hostVars{
		bootstrap:  {Host: on(bootstrap, "ctlplane"), User: sshUser, Become: true},
		masters[0]: varsOf(masters[0], "node-config-master"),
		masters[1]: varsOf(masters[1], "node-config-master"),
		infra:      workerVars[infra],
		worker:     workerVars[worker],
	})

	l.Run("inventory", "--write", "written")
	l.Equal("the files", sortedWords(l.program("ls", "written")), []string{"Infra_openshift_worker.yml", "Worker_openshift_worker.yml", "master_openshift_master.yml"})
	l.program("rm", "written/master_openshift_master.yml")
	view = readWithAnsible(l, "written")
	l.Equal("the files' nodes", view.hosts("nodes"), []string{infra, worker})
	l.Equal("the files' new_nodes", view.hosts("new_nodes"), []string{infra, worker})
	l.Equal("the files' variables", view.vars, workerVars)

	for source, hosts := range map[string][]string{harness.Inventory: l.names(), "written": {infra, worker}} {
		pings := l.program("ansible", "all", "--inventory", source, "--one-line", "-m", "ping")
		logins := l.program("ansible", "all", "--inventory", source, "--one-line", "-m", "shell", "-a", "echo $SUDO_USER is $(id -un) on $(hostname -s)")
		for _, host := range hosts {
			harness.Contains(l.T, pings, host+" | SUCCESS")
			harness.Contains(l.T, logins, fmt.Sprintf("%s | CHANGED | rc=0 | (stdout) %s is root on %[1]s", host, sshUser))
		}
	}
}
