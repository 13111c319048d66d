//go:build real

package openstack

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func (l *lab) volumesFile(sshKey, volumes string) string {
	return l.file(fmt.Sprintf(`
provider: {openstack: {cloud: lab}}
networks: [{name: lab, cidr: 10.213.0.0/24}]
defaults: {image: debian, flavor: m1.small, availabilityZone: guests, sshUser: %s, sshKeys: [%q]}
roles: [{name: db, count: 1, volumes: [%s]}]`, sshUser, sshKey, volumes))
}

func TestGuestsKeepSeveralVolumes(t *testing.T) {
	const (
		data     = "{name: data, size: 1, path: /srv/data, quickScan: true}"
		log      = "{name: log, size: %d, path: /srv/data/log, filesystem: ext4, quickScan: true}"
		describe = `for dir in /srv/data /srv/data/log; do echo $(findmnt -no FSTYPE,UUID $dir) $(cat $dir/file); done`
	)
	l := startLab(t, cloudsFile(t))
	key := l.newSSHKey()
	l.Apply(l.volumesFile(key, data+", "+fmt.Sprintf(log, 1)))
	db := l.guest("db-0")
	defer db.explainFailure()
	l.PlanIsEmpty()
	db.run("mountpoint /srv/data; mountpoint /srv/data/log; echo rows >/srv/data/file; echo lines >/srv/data/log/file; touch /root/first; sync")
	want := db.run(describe)
	checkLogRoom := func(gb int) {
		t.Helper()
		said := db.run("df --block-size=1M --output=size /srv/data/log | tail -1")
		if mib, err := strconv.Atoi(said); err != nil || mib < gb*900 || mib > gb*1024 {
			t.Errorf("the log has %s MiB, want nearly %d GB", said, gb)
		}
	}
	checkLogRoom(1)

	t.Log("one volume grows")
	l.Apply(l.volumesFile(key, data+", "+fmt.Sprintf(log, 2)))
	checkLogRoom(2)
	db.checkRoom(1)

	t.Log("a replacement mounts both again")
	l.Run("replace", db.name, "--yes", "--timeout", "15m")
	l.Write("known_hosts", l.Run("known-hosts")) // ssh refuses a known address with another key
	if db.try("test -e /root/first").Code != 1 {
		t.Error("the node still has its old server")
	}
	if diff := cmp.Diff(want, db.run(describe)); diff != "" {
		t.Errorf("the volumes differ (-want +got):\n%s", diff)
	}
	checkLogRoom(2)

	t.Log("a volume that leaves the file has been unmounted and deleted by the time that apply returns")
	l.Apply(l.volumesFile(key, data), "--allow-delete")
	if left := db.run("grep -hs /srv/data/log /etc/fstab /proc/mounts || true; cat /srv/data/file"); left != "rows" {
		t.Errorf("the node says %q, want only the data volume's file", left)
	}
	if count := l.cloud.counts()["volumes"]; count != 1 {
		t.Errorf("the cloud has %d volumes, want 1", count)
	}
	l.PlanIsEmpty()
	l.destroyLeavesNothing()
}
