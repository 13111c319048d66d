//go:build real

package realtest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/firewall"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/agent/internal/steps/stepstest"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/cluster"
)

// firewallCommand runs both steps in a node, for the assignment on its input, and prints the note.
func firewallCommand() error {
	in, job := steps.Input{Host: machine}, new(stepstest.Job)
	if err := json.NewDecoder(os.Stdin).Decode(&in.Assignment); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := firewall.EarlyStep(machine).Run(ctx, in, job); err != nil {
		return err
	}
	err := firewall.Step().Run(ctx, in, job)
	fmt.Print(job.Noted())
	return err
}

func (n node) firewall(t *testing.T, block bool, ports string) (note string) {
	t.Helper()
	a := wire.Assignment{Networks: []wire.Network{{Name: "lab", CIDR: lab.subnet}}}
	a.Prepare.Firewall.Block = block
	for word := range strings.FieldsSeq(ports) {
		var port cluster.Port
		must(t, port.UnmarshalText([]byte(word)))
		a.Ports = append(a.Ports, port)
	}
	data, err := json.Marshal(a)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), "docker", "exec", "--interactive", n.name, binary, "firewall")
	cmd.Stdin = strings.NewReader(string(data))
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

// listeners answers on each probed port, across reboots. sshd moves to 2222, and 22 becomes a port like any other.
const listeners = `
echo 'Port 2222' >/etc/ssh/sshd_config.d/port.conf; systemctl restart ssh
cat >/usr/local/bin/listen <<'END'
import socket
held = [socket.create_server(("", port), backlog=4096) for port in (22, 2379, 8080, 9000, 31000, 32000)]
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("", 7846))
while True:
    udp.sendto(*udp.recvfrom(16))
END
printf '[Service]\nExecStart=/usr/bin/python3 /usr/local/bin/listen\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/listen.service
systemctl enable --now listen`

const everyPort = "22 2222 2379 8080 9000 31000 32000 7846/udp"

// reaches probes the node from outside until exactly the wanted ports answer.
func (n node) reaches(t *testing.T, when, want string) {
	t.Helper()
	got := ""
	defer func() { expect(t, when, got, want) }()
	eventually(t, "the ports are right "+when, func() bool {
		open := strings.Fields(everyPort)
		var probes sync.WaitGroup
		for i, word := range open {
			probes.Go(func() {
				if !answers(n.address, word) {
					open[i] = ""
				}
			})
		}
		probes.Wait()
		got = strings.Join(strings.Fields(strings.Join(open, " ")), " ")
		return got == want
	})
}

func answers(address netip.Addr, word string) bool {
	const timeout = 700 * time.Millisecond
	var port cluster.Port
	_ = port.UnmarshalText([]byte(word))
	conn, err := net.DialTimeout(port.Protocol, net.JoinHostPort(address.String(), port.Range()), timeout)
	if err != nil {
		return false
	}
	defer conn.Close()
	if port.Protocol == "udp" {
		_ = conn.SetDeadline(time.Now().Add(timeout))
		_, _ = conn.Write([]byte("?"))
		_, err = conn.Read(make([]byte, 1))
	}
	return err == nil
}

func (n node) reboot(t *testing.T) {
	t.Helper()
	command(t, "docker", "restart", n.name)
	n.awaitBoot(t)
	n.sh(t, "until ss -lun | grep -q 7846; do sleep 0.1; done")
}

func TestRealFirewall(t *testing.T) {
	t.Parallel()
	n := boot(t, "firewall")
	n.sh(t, listeners)
	n.reaches(t, "at first", everyPort)
	if t.Run("nftables", func(t *testing.T) { withNftables(t, n) }) {
		t.Run("firewalld", func(t *testing.T) { withFirewalld(t, n) })
	}
}

func withNftables(t *testing.T, n node) {
	expect(t, "note", n.firewall(t, false, "2379 7846/udp"), "")
	n.reaches(t, "when only opening", everyPort)

	n.sh(t, "nft 'add table inet theirs; add chain inet theirs in { type filter hook input priority 0; }; add rule inet theirs in tcp dport 2379 drop'")
	theirs := n.sh(t, "nft list table inet theirs")
	if note := n.firewall(t, true, "2379 30000-32767 31000 7846/udp"); !strings.Contains(note, "inet theirs") {
		t.Errorf("note = %q, want the table that drops a port", note)
	}
	n.reaches(t, "when blocking", "2222 31000 32000 7846/udp")
	expect(t, "the other table", n.sh(t, "nft list table inet theirs"), theirs)

	// Loopback still works, and so do the answers to a connection that the node makes.
	gateway, err := net.Listen("tcp", net.JoinHostPort(lab.subnet.Addr().Next().String(), "0"))
	must(t, err)
	defer gateway.Close()
	n.sh(t, "timeout 5 bash -c ': </dev/tcp/127.0.0.1/8080 && : </dev/tcp/"+strings.Replace(gateway.Addr().String(), ":", "/", 1)+"'")

	n.firewall(t, true, "2379 31000")
	// Debian's nftables.conf flushes every table.
	n.sh(t, "systemctl enable --now nftables")
	n.reaches(t, "after nftables.service starts", "2222 2379 31000")
	n.sh(t, "systemctl reload nftables")
	n.reaches(t, "after nftables.service reloads", "2222 2379 31000")
	n.reboot(t)
	n.reaches(t, "after a reboot", "2222 2379 31000")
	n.sh(t, "systemctl disable --now nftables")
}

func withFirewalld(t *testing.T, n node) {
	n.sh(t, `systemctl enable --now firewalld; firewall-cmd --permanent --add-port=31000/tcp; firewall-cmd --add-port=31000/tcp --add-port=9000/tcp`)
	expect(t, "note", n.firewall(t, false, "2379 30000-32767 7846/udp"), "")
	n.reaches(t, "when only opening", "22 2379 9000 31000 32000 7846/udp")

	n.firewall(t, false, "8080 7846/udp")
	n.reaches(t, "with fewer ports", "22 8080 9000 31000 7846/udp")

	// The operator, not muster, lets sshd's port through firewalld.
	n.sh(t, "firewall-cmd --permanent --add-port=2222/tcp; firewall-cmd --add-port=2222/tcp")
	n.firewall(t, true, "8080 7846/udp")
	n.reaches(t, "when blocking", "2222 8080 7846/udp")
	n.reboot(t)
	n.reaches(t, "after a reboot", "2222 8080 7846/udp")

	n.firewall(t, false, "2379")
	n.reaches(t, "when no longer blocking", "22 2222 2379 31000")
	expect(t, "permanent ports", n.sh(t, "firewall-cmd --permanent --list-ports"), "2222/tcp 2379/tcp 31000/tcp")
}
