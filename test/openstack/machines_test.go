//go:build real

package openstack

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/test/harness"
)

// The worker's config listens on both ports, and its role lists only the first.
const listedPort, otherPort = "8080", "8081"

const (
	// untouched leaves the kernel and the firewall as the image has them.
	untouched = `
    kernel: {disableSwap: false, ipForward: false, overlay: false}`
	prepared = `
    kernel: {modules: [br_netfilter]}
    firewall: {block: true}`
	latecomer = `
  - {name: late, count: 1}`
)

// guestsFile ends within the worker's role. It takes the size of each role's volume.
func (l *lab) guestsFile(sshKey string, bootstrapGB, workerGB int) string {
	return l.file(fmt.Sprintf(`
provider: {openstack: {cloud: lab}}
networks: [{name: lab, cidr: 10.213.0.0/24}]
defaults: {image: debian, flavor: m1.small, availabilityZone: guests, sshUser: %s, sshKeys: [%q]}
roles:
  - name: bootstrap
    kind: bootstrap
    count: 1
    ignition: {file: bootstrap.ign}
    serve: {worker: worker.ign}
    volume: {size: %d}
    storage: {path: /srv/data, filesystem: ext4, quickScan: true}
  - name: worker
    kind: worker
    count: 1
    ports: [%s]
    volume: {size: %d}
    storage: /srv/data`, sshUser, sshKey, bootstrapGB, listedPort, workerGB))
}

// TestGuests is one long story because each emulated boot takes over a minute.
func TestGuests(t *testing.T) {
	l := startLab(t, cloudsFile(t))
	if err := os.CopyFS(l.Dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	key := l.newSSHKey()
	file := l.guestsFile(key, 1, 1)
	started := time.Now()
	stage := func(what string) { t.Logf("%s: %s", time.Since(started).Round(time.Second), what) }

	stage("a bootstrap node and a worker boot")
	l.Apply(file + untouched)
	bootstrap, worker := l.guest("bootstrap-0"), l.guest("worker-0")
	defer worker.explainFailure()
	checkFirstBoot(bootstrap, worker)
	l.PlanIsEmpty()

	stage("the worker has its volume and its units, and swap is turned on")
	worker.run(`
		echo kept >/srv/data/file
		dd if=/dev/zero of=/swapfile bs=1M count=4 status=none
		chmod 600 /swapfile
		mkswap -q /swapfile
		echo '/swapfile none swap defaults 0 0' >>/etc/fstab
		swapon --all`)
	first := worker.look()
	volumes := l.cloud.server(worker.name).Volumes
	if len(volumes) != 1 || first.UUID == "" {
		t.Fatalf("the worker has the volumes %v, and the file system %q", volumes, first.UUID)
	}
	// virtio keeps the first 20 characters of a volume's id.
	want := machine{Boot: first.Boot, Serial: volumes[0].ID[:20], UUID: first.UUID, Filesystem: "xfs", File: "kept",
		Units: "active active active", Swap: "/swapfile", Forwarding: "0"}
	if diff := cmp.Diff(want, first); diff != "" {
		t.Errorf("at first the worker differs (-want +got):\n%s", diff)
	}
	// The test is outside the cluster, and it is the node's own firewall that must tell these two apart.
	l.cloud.openToAll("common", 8080)
	l.cloud.openToAll("common", 8081)
	worker.checkOpen(listedPort, otherPort)

	stage("the worker's XFS has grown with its volume by the time that apply returns")
	worker.checkRoom(1)
	l.Apply(l.guestsFile(key, 1, 2) + untouched)
	worker.checkRoom(2)

	stage("the bootstrap node's volume grows while its agent is down, and its ext4 follows")
	bootstrap.run("systemctl stop muster-agent")
	file = l.guestsFile(key, 2, 2)
	l.Apply(file+untouched, "--no-wait")
	if n := l.Node(bootstrap.name); n.Phase == "ready" {
		t.Errorf("before its file system has grown, the roster has %+v", n)
	}
	bootstrap.checkRoom(1)
	bootstrap.run("systemctl start muster-agent")
	l.AwaitPhase(bootstrap.name, "ready")
	bootstrap.checkRoom(2)

	stage("another apply sets the kernel and the firewall")
	l.Apply(file + prepared)
	want.Swap, want.Forwarding, want.Modules = "", "1", "br_netfilter overlay"
	if diff := cmp.Diff(want, worker.look()); diff != "" {
		t.Errorf("once apply has returned the worker differs (-want +got):\n%s", diff)
	}
	worker.checkBlocking()

	// The third machine boots while the worker reboots, to save time. It needs most of a minute to ask for the agent.
	stage("a third machine is made, and the agent's download is taken away")
	l.Apply(file+prepared+latecomer, "--no-wait")
	if err := os.RemoveAll(filepath.Join(l.StateDir, "agents")); err != nil {
		t.Fatal(err)
	}

	stage("the worker reboots with the coordinator stopped, and its disk appears late")
	l.Stop(syscall.SIGTERM)
	worker.run(lateDisk)
	want.Boot = worker.reboot(first.Boot)
	if diff := cmp.Diff(want, worker.look()); diff != "" {
		t.Errorf("after the reboot the worker differs (-want +got):\n%s", diff)
	}
	harness.Contains(t, worker.run("systemctl show --property=TimeoutUSec srv-data.mount"), "=10min")
	worker.checkBlocking()

	stage("the coordinator is back")
	l.Serve("--agent", l.BrokenAgent("0.0.1", "exit 1")) // with its own agent beside it, it would mend the download
	// The stored phase is ready too, but it comes with a reason until the agent itself has called.
	l.Await(worker.name, "is ready and connected", func(n harness.Node) bool { return n.Phase == "ready" && n.Reason == "" })

	stage("why reads the third machine's console")
	late := l.node("late-0")
	l.Eventually("why blames the download", func() error {
		if story := l.Why(late); story.Finding.ID != "download" {
			time.Sleep(2 * time.Second) // each try costs Nova, and the guest needs the processor
			return fmt.Errorf("it says %+v", story)
		}
		return nil
	})
	harness.Contains(t, l.Run("why", late), "it cannot download the agent", "the node said: muster-boot: download:", l.coordinator, "404")

	stage("it comes up once a restart has mended the download")
	l.Stop(syscall.SIGTERM)
	l.Serve()
	l.AwaitPhase(late, "ready")
	if diff := cmp.Diff(want, worker.look()); diff != "" {
		t.Errorf("in the end the worker differs (-want +got):\n%s", diff)
	}

	stage("a replacement mounts the volume again")
	l.Run("replace", worker.name, "--yes", "--timeout", "15m")
	l.Write("known_hosts", l.Run("known-hosts")) // ssh refuses a known address with another key
	replaced := worker.look()
	if replaced.Boot == want.Boot || worker.try("test -e /swapfile").Code != 1 {
		t.Error("the worker still has its old server")
	}
	want.Boot = replaced.Boot
	if diff := cmp.Diff(want, replaced); diff != "" {
		t.Errorf("the replaced worker differs (-want +got):\n%s", diff)
	}

	stage("destroy")
	if diff := cmp.Diff(map[string]int{"servers": 3, "ports": 3, "volumes": 2, "security-groups": 4}, l.cloud.counts()); diff != "" {
		t.Errorf("the cloud differs (-want +got):\n%s", diff)
	}
	l.destroyLeavesNothing()
}

func checkFirstBoot(bootstrap, worker guest) {
	l, t := worker.lab, worker.T
	for _, g := range []guest{bootstrap, worker} {
		if n := l.Node(g.name); n.Phase != "ready" || n.Reason != "" || n.Addresses["lab"] != g.address {
			t.Errorf("the roster has %+v, want it ready at %s with no warning", n, g.address)
		}
	}
	if !slices.Equal(l.Group("workers"), []string{worker.name}) || !slices.Equal(l.Group("new_nodes"), []string{worker.name}) {
		t.Errorf("the worker is not alone in workers and new_nodes:\n%s", l.Run("inventory", "--list"))
	}
	harness.Contains(t, l.Run("inventory", "--host", worker.name), `"ansible_host": "`+worker.address+`"`)
	harness.Contains(t, l.Run("inventory", "--list"), `"ansible_user": "`+sshUser+`"`)

	const origin = "systemd-detect-virt --vm; echo kind=$(cat /etc/test/kind); cat /var/log/muster-install.log;"
	downloaded := "the agent came from " + l.coordinator
	harness.Contains(t, worker.run(origin), "qemu", "kind=worker", downloaded)
	harness.Contains(t, bootstrap.run(origin+"journalctl --unit muster-agent --output cat"), "qemu", "kind=bootstrap", downloaded,
		`msg="served a config" kind=worker node=`+worker.name)
}

// lateDisk hides the volume from systemd for the start of each boot, and for longer than the 90 s that systemd waits by default.
const lateDisk = `
	echo 'KERNEL=="vdb", TEST!="/run/disk-is-due", ENV{SYSTEMD_READY}="0"' >/etc/udev/rules.d/90-late-disk.rules
	cat >/etc/systemd/system/late-disk.service <<END
[Unit]
DefaultDependencies=no
[Service]
ExecStart=/bin/sh -c 'sleep 95; touch /run/disk-is-due; udevadm trigger /dev/vdb'
[Install]
WantedBy=sysinit.target
END
	systemctl enable --quiet --no-reload late-disk.service`

// machine is what must outlive a reboot, as the worker's own tools show it.
type machine struct {
	Boot                           string
	Serial, UUID, Filesystem, File string
	Swap, Forwarding, Modules      string
	Units                          string
}

const lookScript = `
	disk=$(findmnt -no SOURCE /srv/data) || { echo '/srv/data is not mounted' >&2; exit 1; }
	cat <<END
{
	"Boot": "$(cat /proc/sys/kernel/random/boot_id)",
	"Serial": "$(cat /sys/block/${disk#/dev/}/serial)",
	"UUID": "$(blkid -p -s UUID -o value $disk)",
	"Filesystem": "$(findmnt -no FSTYPE /srv/data)",
	"File": "$(cat /srv/data/file)",
	"Swap": "$(swapon --show=NAME --noheadings)",
	"Forwarding": "$(cat /proc/sys/net/ipv4/ip_forward)",
	"Modules": "$(cut -d ' ' -f 1 /proc/modules | grep -x -e br_netfilter -e overlay | sort | xargs)",
	"Units": "$(systemctl is-active work.service greet.socket muster-agent.service | xargs)"
}
END`

func (g guest) look() (m machine) {
	g.T.Helper()
	output := g.run(lookScript)
	if err := json.Unmarshal([]byte(output), &m); err != nil {
		g.T.Fatalf("%v in\n%s", err, output)
	}
	return m
}

// checkRoom wants the file system to have most of a volume of so many GB. The rest is its own overhead.
func (g guest) checkRoom(gb int) {
	g.T.Helper()
	said := g.run("df --block-size=1M --output=size /srv/data | tail -1")
	if mib, err := strconv.Atoi(said); err != nil || mib < gb*900 || mib > gb*1024 {
		g.T.Errorf("/srv/data on %s has %s MiB, want nearly %d GB", g.name, said, gb)
	}
}

// reboot returns the next boot's id, once that boot has finished.
func (g guest) reboot(previous string) (next string) {
	g.T.Helper()
	g.run("systemd-run --quiet --on-active=2 --timer-property=AccuracySec=1 systemctl reboot")
	g.Eventually(g.name+" has booted again", func() error {
		time.Sleep(3 * time.Second) // each login slows the emulated boot
		result := g.try("read -r id </proc/sys/kernel/random/boot_id; printf %s $id")
		if next = result.Stdout; next == previous {
			return errors.New("it has not gone down")
		}
		return result.Err()
	})
	if state := g.try("systemctl is-system-running --wait || systemctl --failed"); state.Stdout != "running\n" {
		g.T.Errorf("after the reboot %s is %s%s", g.name, state.Stdout, state.Stderr)
	}
	return next
}

func (g guest) checkOpen(ports ...string) {
	g.T.Helper()
	for _, port := range ports {
		if said, err := g.greeting(port, time.Minute); said != "worker" {
			g.T.Errorf("port %s of %s said %q, %v; want worker", port, g.name, said, err)
		}
	}
}

// checkBlocking wants a time-out: a port that merely had no listener would refuse.
func (g guest) checkBlocking() {
	g.T.Helper()
	g.checkOpen(listedPort)
	said, err := g.greeting(otherPort, 3*time.Second)
	if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() {
		g.T.Errorf("port %s of %s said %q, %v; want it dropped", otherPort, g.name, said, err)
	}
}
