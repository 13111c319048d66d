//go:build real

package openstack

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/test/harness"
)

// keptFile has a probe that fails on a machine with more than 6 GB.
func (l *lab) keptFile(sshKey, flavor, image string) string {
	return l.file(fmt.Sprintf(`
provider: {openstack: {cloud: lab}}
networks: [{name: lab, cidr: 10.213.0.0/24}]
roles:
  - name: db
    count: 1
    flavor: %s
    image: %s
    flavorChange: resize
    imageChange: rebuild
    availabilityZone: guests
    sshUser: %s
    sshKeys: [%q]
    volumes: [{name: data, size: 1, path: /srv/data, quickScan: true}]
    rollout: {minReady: 1s}
    health: {command: "awk '/MemTotal/ {exit $2 > 6000000}' /proc/meminfo", timeout: 1m, startup: 20s, interval: 5s}
    hooks: {drain: echo drain >>/srv/data/hooks; sync, undrain: echo undrain >>/srv/data/hooks; sync}`, flavor, image, sshUser, sshKey))
}

func TestGuestsKeepTheirServers(t *testing.T) {
	l := startLab(t, cloudsFile(t))
	key := l.newSSHKey()
	l.Apply(l.keptFile(key, "m1.small", "debian"))
	db := l.guest("db-0")
	defer db.explainFailure()
	db.run("mountpoint /srv/data; echo rows >/srv/data/file; echo root >/root/file; sync")
	first, began := l.Node(db.name), time.Now()
	boots := map[string]bool{db.run("cat /proc/sys/kernel/random/boot_id"): true}
	// check wants a new boot of the same server. has is its memory in GB, its image, and the files of its volume and its root disk.
	check := func(after, has string, generation int) {
		t.Helper()
		t.Logf("%s: %s", time.Since(began).Round(time.Second), after)
		l.Write("known_hosts", l.Run("known-hosts")) // a rebuild brings other host keys
		l.Equal("the machine after "+after, db.run(`echo $(awk '/MemTotal/ {printf "%.0f", $2 / 1e6}' /proc/meminfo) `+
			`$(grep -o 'lab.image=[a-z-]*' /proc/cmdline) $(cat /srv/data/file /root/file)`), has)
		boot := db.run("cat /proc/sys/kernel/random/boot_id")
		n, server := l.Node(db.name), l.cloud.server(db.name)
		if boots[boot] || server.ID != first.ServerID || server.Status != "ACTIVE" || l.guest("db-0").address != db.address ||
			n.Addresses["lab"] != db.address || n.Generation != generation || n.Phase != "ready" {
			t.Errorf("after %s the boot is %s, of %v, the server %+v and the node %+v", after, boot, boots, server, n)
		}
		boots[boot] = true
	}
	verb := func(flavor, image string) string {
		l.Write("cluster.yaml", l.keptFile(key, flavor, image))
		return l.onlyChange().Action
	}

	l.Run("reboot", "--yes", "--if-needed", "--run", "touch /run/reboot-required", "--timeout", "15m")
	check("a reboot", "1 lab.image=debian rows root", 1)
	l.Equal("the hooks", db.run("xargs </srv/data/hooks"), "drain undrain")

	l.Equal("the plan", verb("m1.large", "debian"), "resize")
	l.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes", "--timeout", "15m"}, "its resize was reverted")
	l.Run("rollout", "undo", "--yes", "--timeout", "15m")
	check("a resize that is reverted", "1 lab.image=debian rows root", 1)

	l.Apply(l.keptFile(key, "m1.medium", "debian"))
	check("a resize", "4 lab.image=debian rows root", 1)

	l.Equal("the plan", verb("m1.medium", "debian-next"), "rebuild")
	l.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes"}, "--allow-delete")
	l.Apply(l.keptFile(key, "m1.medium", "debian-next"), "--allow-delete")
	check("a rebuild", "4 lab.image=debian-next rows", 2)
	l.PlanIsEmpty()

	l.Run("stop", "--yes", "--timeout", "15m")
	l.Equal("the server", l.cloud.server(db.name).Status, "SHUTOFF")
	l.Run("start", "--timeout", "15m")
	check("a stop and a start", "4 lab.image=debian-next rows", 2)
	harness.Contains(t, l.Run("ssh", db.name, "--", "-i", "key", "-o", "BatchMode=yes", "id -un"), sshUser)
	l.destroyLeavesNothing()
}
