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
	"github.com/muster/muster/agent/internal/hostsfile"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// order is the input of firewallCommand.
type order struct {
	Assignment *wire.Assignment
	Hosts      wire.HostsTable
}

// firewallCommand runs both steps in a node, for the order on its input, and prints the note and the warnings.
// If hosts tables come after the order, it runs the step's watch on them in place of the steps, until its input ends.
func firewallCommand() error {
	var o order
	input := json.NewDecoder(os.Stdin)
	if err := input.Decode(&o); err != nil {
		return err
	}
	in, job := step.Input{Host: machine, Assignment: o.Assignment, Hosts: new(hostsfile.Source)}, new(steptest.Job)
	in.Hosts.Set(o.Hosts, nil)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if input.More() {
		return watchTables(ctx, in, input)
	}
	if err := firewall.EarlyStep(machine).Run(ctx, in, job); err != nil {
		return err
	}
	err := firewall.Step().Run(ctx, in, job)
	fmt.Print(job.Noted())
	if err != nil {
		return err
	}
	return printWarnings(ctx, in)
}

func printWarnings(ctx context.Context, in step.Input) error {
	a := in.Assignment
	addresses, err := machine.Addresses()
	if err != nil {
		return err
	}
	q := firewall.Query{Ports: a.Ports, Openings: a.Openings, Hosts: in.Hosts, Networks: a.Networks, Addresses: map[string]netip.Addr{}}
	for _, address := range addresses {
		if a.Networks[0].CIDR.Contains(address.Prefix.Addr()) {
			q.Addresses[a.Networks[0].Name] = address.Prefix.Addr()
		}
	}
	warnings, err := firewall.Check(ctx, machine, q)
	for _, warning := range warnings {
		fmt.Print(warning.Message)
	}
	return err
}

func assignment(t *testing.T, block bool, ports string) *wire.Assignment {
	t.Helper()
	a := &wire.Assignment{Networks: []wire.Network{{Name: "lab", CIDR: lab.subnet}}}
	a.Prepare.Firewall.Block = block
	for word := range strings.FieldsSeq(ports) {
		var port setting.Port
		must(t, port.UnmarshalText([]byte(word)))
		a.Ports = append(a.Ports, port)
	}
	return a
}

func (n node) firewall(t *testing.T, block bool, ports string) (note string) {
	t.Helper()
	return n.carryOut(t, order{Assignment: assignment(t, block, ports)})
}

func (n node) carryOut(t *testing.T, o order) (note string) {
	t.Helper()
	output, err := n.tryOut(t, o)
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return output
}

func (n node) tryOut(t *testing.T, o order) (string, error) {
	t.Helper()
	data, err := json.Marshal(o)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), "docker", "exec", "--interactive", n.name, binary, "firewall")
	cmd.Stdin = strings.NewReader(string(data))
	output, err := cmd.CombinedOutput()
	return string(output), err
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
	var port setting.Port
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
	t.Run("others' rules", func(t *testing.T) { withOthersRules(t, n) })
	if t.Run("nftables", func(t *testing.T) { withNftables(t, n) }) {
		t.Run("firewalld", func(t *testing.T) { withFirewalld(t, n) })
	}
}

// withOthersRules holds the warnings to what the kernel does with the same rules.
func withOthersRules(t *testing.T, n node) {
	const iptables = `
		$tool -N ALLOW
		$tool -A ALLOW -p tcp -m multiport --dports 22,2222,31000:32000 -m comment --comment 'not -j DROP' -j ACCEPT
		$tool -A ALLOW -p tcp -s $subnet --dport 8080 -m state --state NEW -j ACCEPT
		$tool -A ALLOW -p tcp ! -s $subnet --dport 9000 -j ACCEPT
		$tool -A INPUT -m state --state RELATED,ESTABLISHED -j ACCEPT
		$tool -A INPUT -i lo -j ACCEPT
		$tool -A INPUT -p icmp -j ACCEPT
		$tool -A INPUT -j ALLOW
		$tool -A INPUT -j REJECT`
	const nftables = `nft -f - <<END
table inet theirs {
	set open { type inet_service; flags interval; elements = { 22, 2222, 31000-32000 }; }
	chain inside { tcp dport 8080 accept; }
	chain in {
		type filter hook input priority 0; policy drop;
		ct state vmap { established : accept, related : accept, invalid : drop }
		iif lo accept
		icmp type echo-request limit rate 5/second accept
		iifname "eth*" tcp dport @open counter accept
		ip saddr $subnet jump inside
		ip saddr != $subnet tcp dport 9000 accept
		ip6 saddr fd00::/8 accept
	}
}
table ip asleep { flags dormant; chain in { type filter hook input priority 0; policy drop; }; }
END`
	for _, c := range []struct{ table, script, undo string }{
		{"iptables table filter", "tool=iptables" + iptables, "nft delete table ip filter"},
		{"iptables-legacy table filter", "tool=iptables-legacy" + iptables, "iptables-legacy -F; iptables-legacy -X"},
		{"nftables table inet theirs", nftables, "nft delete table inet theirs; nft delete table ip asleep"},
	} {
		n.sh(t, "subnet="+lab.subnet.String()+"; "+c.script)
		expect(t, "warning", n.firewall(t, false, everyPort), "the "+c.table+" drops 2379/tcp, 9000/tcp, 7846/udp from the network lab")
		n.reaches(t, "behind the "+c.table, "22 2222 8080 31000 32000")
		n.sh(t, c.undo)
	}
}

func withNftables(t *testing.T, n node) {
	expect(t, "note", n.firewall(t, false, "2379 7846/udp"), "")
	n.reaches(t, "when only opening", everyPort)

	n.sh(t, "nft 'add table inet theirs; add chain inet theirs in { type filter hook input priority 0; }; add rule inet theirs in tcp dport 2379 drop'")
	theirs := n.sh(t, "nft list table inet theirs")
	expect(t, "warning", n.firewall(t, true, "2379 30000-32767 31000 7846/udp"),
		"the nftables table inet theirs drops 2379/tcp from the network lab")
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

	// firewalld takes the port as open, and refuses it all the same.
	const rule = `-rich-rule='rule port port=2379 protocol=tcp reject'`
	n.sh(t, "firewall-cmd --add"+rule)
	expect(t, "warning", n.firewall(t, false, "2379 30000-32767 7846/udp"),
		"the nftables table inet firewalld drops 2379/tcp from the network lab")
	n.reaches(t, "with a rich rule", "22 9000 31000 32000 7846/udp")
	n.sh(t, "firewall-cmd --remove"+rule)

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
